//! Puts a wallet where a client library can read it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use af_config::OracleAccess;
use secrecy::ExposeSecret;

use super::descriptor::without_retries;
use super::session::{SessionError, SessionResult};

const ALIASES_FILE: &str = "tnsnames.ora";
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Returns the wallet's folder, if there is a wallet. One that came from a secret is written out.
pub fn folder(access: &OracleAccess) -> SessionResult<Option<PathBuf>> {
    if access.wallet_files.is_empty() {
        return Ok(access.wallet.clone());
    }
    for (name, content) in &access.wallet_files {
        write_private(&access.scratch, name, content.expose_secret())?;
    }
    Ok(Some(access.scratch.clone()))
}

/// Returns the folder in which the thin library should look aliases up.
///
/// That library loses the first alias after a byte-order mark, and the last one if no line break
/// follows it. Such a file is read from a corrected copy.
pub fn aliases_folder(access: &OracleAccess, wallet: &Path) -> SessionResult<PathBuf> {
    match std::fs::read_to_string(wallet.join(ALIASES_FILE)) {
        Ok(text) if text.starts_with(BYTE_ORDER_MARK) || !text.ends_with('\n') => {
            let corrected = format!("{}\n", text.trim_start_matches(BYTE_ORDER_MARK));
            write_private(&access.scratch, ALIASES_FILE, corrected.as_bytes())?;
            Ok(access.scratch.clone())
        }
        _ => Ok(wallet.to_owned()),
    }
}

/// Makes a configuration folder for Instant Client, if there is a wallet. A wallet's own
/// `sqlnet.ora` cannot be used, because it names a folder that the wallet is never in.
pub fn client_folder(access: &OracleAccess) -> SessionResult<Option<PathBuf>> {
    let Some(wallet) = folder(access)? else {
        return Ok(None);
    };
    let wallet = std::path::absolute(&wallet).unwrap_or(wallet);
    if let Ok(aliases) = std::fs::read(wallet.join(ALIASES_FILE)) {
        let aliases = String::from_utf8_lossy(&aliases);
        let aliases = without_retries(&aliases);
        write_private(&access.scratch, ALIASES_FILE, aliases.as_bytes())?;
    }
    let settings = format!(
        "WALLET_LOCATION = (SOURCE = (METHOD = file) (METHOD_DATA = (DIRECTORY = \"{}\")))\n\
         SSL_SERVER_DN_MATCH = yes\n",
        wallet.display()
    );
    write_private(&access.scratch, "sqlnet.ora", settings.as_bytes())?;
    Ok(Some(access.scratch.clone()))
}

fn write_private(folder: &Path, name: &str, content: &[u8]) -> SessionResult<()> {
    write_atomically(folder, name, content).map_err(|error| {
        SessionError::Setup(format!(
            "the wallet cannot be written to {}: {error}. Check DATA_DIR",
            folder.display()
        ))
    })
}

/// Writes the file under another name first, because another process may be reading it.
fn write_atomically(folder: &Path, name: &str, content: &[u8]) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.persist(folder.join(name))?;
    Ok(())
}
