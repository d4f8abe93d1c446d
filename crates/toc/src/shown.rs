//! Names as messages show them.

/// `name` on one line, with escapes for bytes that are not UTF-8 and for what a terminal would obey.
pub fn shown(name: &[u8]) -> String {
    let mut text = String::new();
    for piece in name.utf8_chunks() {
        for character in piece.valid().chars() {
            if character.is_control() {
                text.extend(character.escape_default());
            } else {
                text.push(character);
            }
        }
        text.extend(piece.invalid().escape_ascii().map(char::from));
    }
    text
}
