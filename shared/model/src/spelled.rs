//! Enums whose variants are written the same way in settings, JSON and the ledger.

/// Declares an enum in which each variant has one spelling.
///
/// The enum gets `as_str`, `Display`, serde's traits, and a `FromStr` that ignores case and whose
/// error lists the spellings.
#[macro_export]
macro_rules! spelled_enum {
    (
        $(#[$meta:meta])*
        pub enum $name:ident {
            $($(#[$doc:meta])* $variant:ident = $text:literal,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $(
                $(#[$doc])*
                #[doc = concat!("\n\nIt is spelled `", $text, "`.")]
                #[serde(rename = $text)]
                $variant,
            )+
        }

        impl $name {
            /// Returns the variant's spelling.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> ::std::result::Result<Self, String> {
                [$(Self::$variant),+]
                    .into_iter()
                    .find(|variant| variant.as_str().eq_ignore_ascii_case(text.trim()))
                    .ok_or_else(|| format!("use one of {}", [$($text),+].join(", ")))
            }
        }
    };
}
