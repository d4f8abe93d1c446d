//! The form of the SQL that a command writes or sends.

use engine::ScriptSettings;
use toc::{Major, Name, RestoreOptions, RestrictKey};

use crate::failure::{Failure, Result};
use crate::options::Arguments;
use crate::options::flags::*;

pub(crate) fn restore_options(arguments: &Arguments) -> Result<RestoreOptions> {
    arguments.refuse_without(&IF_EXISTS, &CLEAN)?;
    let has = |flag| arguments.has(&flag);
    Ok(RestoreOptions {
        no_owner: has(NO_OWNER),
        use_set_session_authorization: has(USE_SET_SESSION_AUTHORIZATION),
        no_tablespaces: has(NO_TABLESPACES),
        no_table_access_method: has(NO_TABLE_ACCESS_METHOD),
        clean: has(CLEAN),
        if_exists: has(IF_EXISTS),
        disable_triggers: has(DISABLE_TRIGGERS),
        superuser: arguments.bytes(&SUPERUSER).as_deref().map(Name::from),
        role: None,
        enable_row_security: has(ENABLE_ROW_SECURITY),
        quote_all_identifiers: has(QUOTE_ALL_IDENTIFIERS),
    })
}

pub(crate) fn script(arguments: &Arguments) -> Result<ScriptSettings> {
    let restrict_key = |key: Vec<u8>| {
        RestrictKey::new(&key).ok_or_else(|| {
            Failure::new("invalid restrict key").hint("Use only ASCII letters and digits.")
        })
    };
    Ok(ScriptSettings {
        options: restore_options(arguments)?,
        restrict_key: arguments.bytes(&RESTRICT_KEY).map(restrict_key).transpose()?,
        verbose: arguments.has(&VERBOSE),
        ..ScriptSettings::default()
    })
}

pub(crate) fn target_version(arguments: &Arguments) -> Result<Option<Major>> {
    let known = Major::OLDEST.0.into()..=Major::NEWEST.0.into();
    Ok(arguments.integer(&TARGET_VERSION, known)?.map(Major))
}
