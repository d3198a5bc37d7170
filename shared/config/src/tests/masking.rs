use af_model::mask::Masker;

use super::{assert_says, settings, with};
use crate::{Result, Settings};

fn mask_with(file: &str, text: &str) -> Result<String> {
    let mask = |settings: &Settings| Ok(Masker::new(settings.masking()?.unwrap()).mask(text));
    with(&[("MASKING_CONFIG_PATH", &format!("@{file}"))], mask)
}

#[test]
fn a_teams_file_adds_to_the_built_in_rules() {
    let file = r"
masking:
  keys: {ID: matricula}
  patterns: {card: ['FID-\d{4}$']}
  keep: {keys: [store_phone], patterns: ['sac@\S+']}
";
    let text = r#"{"matricula":"a","cpf":"52998224726","storePhone":"3333-4444"} sac@example.com FID-1234"#;
    let masked = r#"{"matricula":"[ID_1]","cpf":"[CPF_1]","storePhone":"3333-4444"} sac@example.com [CARD_1]"#;
    assert_eq!(mask_with(file, text).unwrap(), masked);
}

#[test]
fn the_built_in_file_adds_nothing_to_a_runs_fingerprint() {
    assert_eq!(settings(&[]).unwrap().own_masking_rules().unwrap(), [""; 0]);
}

#[test]
fn a_mistake_is_named_with_its_remedy() {
    for (file, words) in [
        ("masking: {keys: [a]}", &["masking.keys", "`id: [...]`"][..]),
        (
            "masking: {keys: {badge: [a]}}",
            &["masking.keys.badge", "name, email"],
        ),
        (
            "masking: {keys: {id: [a.b]}}",
            &["masking.keys.id[0]", "last key"],
        ),
        (
            "masking: {patterns: {id: ['(']}}",
            &["patterns.id[0]", "unclosed group"],
        ),
        (
            "masking: {patterns: {id: ['a*']}}",
            &["patterns.id[0]", "empty text"],
        ),
        (
            "masking: {keys: {id: [a_b]}, keep: {keys: [aB]}}",
            &["keep.keys", "twice"],
        ),
        ("masking: {kep: {}}", &["did you mean `keep`"]),
    ] {
        let message = assert_says(mask_with(file, ""), words);
        assert!(message.contains("MASKING_CONFIG_PATH.yaml"), "{message}");
    }
}
