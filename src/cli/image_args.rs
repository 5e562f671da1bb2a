//! `--pin-images`, for the commands that print another tool's stream.

use clap::Args;

use crate::formats::yaml::{as_plain_utf8, split_documents};
use crate::manifests::documents::{Document, to_stream};
use crate::manifests::pin_images;
use crate::model::{Result, Source, World};
use crate::system::disk;

#[derive(Args, Default)]
pub struct ImageArgs {
    /// Replace each image's tag by its digest, as kbld does
    #[arg(long)]
    pub pin_images: bool,
    /// A file of kbld's configuration or lock documents
    #[arg(long, value_name = "FILE", requires = "pin_images")]
    kbld_config: Vec<String>,
}

impl ImageArgs {
    /// The stream as it is, unless images are to be pinned.
    pub fn apply(&self, stream: Vec<u8>, world: &dyn World) -> Result<Vec<u8>> {
        if !self.pin_images {
            return Ok(stream);
        }
        let mut sources = vec![Source::generated("the output", stream)];
        for path in &self.kbld_config {
            sources.push(as_plain_utf8(&Source::new(path, disk::read_argument(path)?))?);
        }
        let mut documents = Vec::new();
        for source in &sources {
            for range in split_documents(&source.bytes).map_err(|fault| fault.locate(source, 0))? {
                let document = Document::read(source.bytes[range.clone()].into(), world.limits());
                documents.push(document.map_err(|fault| fault.locate(source, range.start))?);
            }
        }
        Ok(to_stream(&pin_images(&documents, world)?))
    }
}
