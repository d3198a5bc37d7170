//! Tests of single texts. Those of whole sessions are in `conversation/masking`.

mod fields;
mod mentions;
mod properties;
mod sentences;

use std::cell::Cell;

use super::*;

thread_local! {
    static OPERATIONS: Cell<usize> = const { Cell::new(0) };
}

/// Counts one look at a token, so that a test can measure work without a clock.
pub fn count_operations(count: usize) {
    OPERATIONS.set(OPERATIONS.get() + count);
}

fn mask(text: &str) -> String {
    Masker::default().mask(text)
}

fn mask_result_with(rules: &MaskRules, text: &str) -> String {
    let origin = Origin::Tool("lookup");
    let scan = Scan::new(text, origin, rules);
    let mut masker = Masker::new(rules);
    masker.learn(&scan);
    masker.mask_scanned(text, origin, &scan).into_owned()
}

fn mask_result(text: &str) -> String {
    mask_result_with(MaskRules::built_in(), text)
}

/// Asserts each text's masked form, and that masking that again changes nothing.
#[track_caller]
fn assert_masks(mask: impl Fn(&str) -> String, cases: &[(&str, &str)]) {
    let mut wrong = Vec::new();
    for (text, expected) in cases {
        for input in [text, expected] {
            let masked = mask(input);
            if masked != *expected {
                wrong.push(format!("{input}\n  gave {masked}"));
            }
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[track_caller]
fn assert_keeps(mask: impl Fn(&str) -> String, texts: &[&str]) {
    let cases: Vec<_> = texts.iter().map(|text| (*text, *text)).collect();
    assert_masks(mask, &cases);
}

#[test]
fn an_id_is_shown_without_its_phone_number_or_address() {
    let phone = shown_id("5511987654321");
    assert!(phone.starts_with("[PHONE_"), "{phone}");
    for (id, shown) in [
        ("whatsapp:+5511987654321", format!("whatsapp:{phone}")),
        (
            "whatsapp:+5511987654321-0002",
            format!("whatsapp:{phone}-0002"),
        ),
        ("(11) 98765-4321-0002", format!("{phone}-0002")),
        ("wa_11987654321_20260813", format!("wa_{phone}_20260813")),
    ] {
        assert_eq!(shown_id(id), shown);
        assert_eq!(shown_id(&shown), shown);
    }
    assert_ne!(shown_id("5511987654322"), phone);
    for id in [
        "ana@example.com-0001",
        "call-1133334444",
        "4155552671",
        "529.982.247-25",
    ] {
        assert!(shown_id(id).contains('['), "{id}");
    }
    for id in [
        "default:contas:493b4418-a3e7-4d29-a10e-551133334444",
        "d5511987654321f9b9bd11a93b135d30",
        "contas-08-07-0",
        "1786633200",
        "s-17-0001",
    ] {
        assert_eq!(shown_id(id), id);
    }
}
