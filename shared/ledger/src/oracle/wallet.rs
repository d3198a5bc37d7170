//! Puts a wallet where a driver can read it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use af_config::OracleAccess;
use secrecy::ExposeSecret;

use super::{Answer, Failure};

/// The wallet's folder, after writing out one that came from a secret.
pub(super) fn folder(access: &OracleAccess) -> Answer<Option<PathBuf>> {
    for (name, content) in &access.wallet_files {
        write_private(&access.scratch, name, content.expose_secret())?;
    }
    Ok(if access.wallet_files.is_empty() {
        access.wallet.clone()
    } else {
        Some(access.scratch.clone())
    })
}

/// Where to look aliases up. The thin library loses the first alias after a byte-order mark, and the last one
/// if no line break follows it, so such a file is read from a mended copy.
pub(super) fn aliases_folder(access: &OracleAccess, wallet: &Path) -> Answer<PathBuf> {
    match std::fs::read_to_string(wallet.join("tnsnames.ora")) {
        Ok(text) if text.starts_with('\u{feff}') || !text.ends_with('\n') => {
            write_private(
                &access.scratch,
                "tnsnames.ora",
                format!("{}\n", text.trim_start_matches('\u{feff}')).as_bytes(),
            )?;
            Ok(access.scratch.clone())
        }
        _ => Ok(wallet.to_owned()),
    }
}

/// A configuration folder for Instant Client. A wallet's own `sqlnet.ora` names a folder that it is never in.
pub(super) fn client_folder(access: &OracleAccess) -> Answer<Option<PathBuf>> {
    let Some(wallet) = folder(access)? else {
        return Ok(None);
    };
    let wallet = std::path::absolute(&wallet).unwrap_or(wallet);
    if let Ok(aliases) = std::fs::read(wallet.join("tnsnames.ora")) {
        write_private(&access.scratch, "tnsnames.ora", &aliases)?;
    }
    let location = format!(
        "(SOURCE = (METHOD = file) (METHOD_DATA = (DIRECTORY = \"{}\")))",
        wallet.display()
    );
    write_private(
        &access.scratch,
        "sqlnet.ora",
        format!("WALLET_LOCATION = {location}\nSSL_SERVER_DN_MATCH = yes\n").as_bytes(),
    )?;
    Ok(Some(access.scratch.clone()))
}

/// Written under another name first, as a neighbour may be reading it.
fn write_private(folder: &Path, name: &str, content: &[u8]) -> Answer<()> {
    let write = || -> io::Result<()> {
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        Ok(file.persist(folder.join(name)).map(drop)?)
    };
    write().map_err(|error| {
        Failure::Setup(format!(
            "the wallet cannot be written to {}: {error}. Check DATA_DIR",
            folder.display()
        ))
    })
}
