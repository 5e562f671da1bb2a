//! `pattern cache`: what has been downloaded.

use clap::{Args, ValueEnum};
use indicatif::BinaryBytes;

use crate::model::Result;
use crate::system::sources::{Cache, Shelf};

#[derive(Args)]
#[command(after_help = "PATTERN_CACHE_DIR names another folder.\n\nExample:\n  pattern cache clear")]
pub struct CacheArgs {
    #[arg(default_value = "show")]
    action: Action,
}

#[derive(Clone, Copy, ValueEnum)]
enum Action {
    /// The folder, and how much it holds
    Show,
    /// Only the folder
    Dir,
    /// Remove all of it
    Clear,
}

impl CacheArgs {
    pub fn run(self) -> Result<Vec<u8>> {
        let cache = Cache::find();
        let mut text = format!("{}\n", cache.folder()?.display());
        match self.action {
            Action::Dir => {}
            Action::Show => {
                for shelf in Shelf::ALL {
                    let (count, bytes) = cache.measure(shelf)?;
                    text += &format!("{:8} {count:6} {:>12}\n", shelf.name(), BinaryBytes(bytes).to_string());
                }
            }
            Action::Clear => {
                cache.clear()?;
                text.insert_str(0, "cleared ");
            }
        }
        Ok(text.into_bytes())
    }
}
