//! The four kinds of object that full text search is set up with.

mod configuration;
mod dictionary;
mod parser;
mod template;

use crate::framework::prelude::*;

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    parser::read(reader)?;
    template::read(reader)?;
    dictionary::read(reader)?;
    configuration::read(reader)
}
