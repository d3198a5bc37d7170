//! What holds of any text.

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::*;

/// Pieces that each start some rule's search.
const PIECES: &[&str] = &[
    "1",
    "12",
    "529",
    "52998224725",
    "um",
    "vinte",
    "e",
    "é",
    "de",
    "a",
    "senha",
    "cpf",
    "nome",
    "meu",
    "Maria",
    "Silva",
    "Zed",
    "Rua",
    "Street",
    "nascimento",
    "maio",
    "endereço",
    "cliente",
    "arroba",
    "gmail",
    "ponto",
    "sk",
    "final",
    "@",
    ".",
    ",",
    ":",
    "=",
    "-",
    "/",
    "\"",
    "'",
    "\\",
    "\\\"",
    "{",
    "}",
    "[",
    "]",
    "(",
    "<",
    ">",
    "|",
    "&",
    "%40",
    "*",
    "\n",
    " ",
    "\u{200B}",
    "ç",
];
const KEYS: &[&str] = &[
    "cpf",
    "nome",
    "senha",
    "endereco",
    "numero",
    "telefones",
    "dob",
    "lat",
    "cliente",
    "total",
    "user_id",
    "tipo",
    "rg",
    "x",
];

/// Generates a CPF, a mobile number or an e-mail address, in its usual format.
fn formatted_value() -> impl Strategy<Value = String> {
    prop_oneof![
        r"[0-9]{3}\.[0-9]{3}\.[0-9]{3}-[0-9]{2}",
        r"\([1-9]{2}\) 9[0-9]{4}-[0-9]{4}",
        r"[a-z]{3,8}@[a-z]{3,8}\.com",
    ]
}

fn jumble(max_pieces: usize) -> impl Strategy<Value = String> {
    let piece = (select(PIECES), select(&["", " "][..]));
    let pieces = prop::collection::vec(
        piece.prop_map(|(text, space)| [text, space].concat()),
        1..max_pieces,
    );
    pieces.prop_map(|pieces| pieces.concat())
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        jumble(8).prop_map(Value::from),
        formatted_value().prop_map(Value::from),
        select(vec![
            json!(52998224725_u64),
            json!(52998224725.0),
            json!(-23.5505),
            json!(737)
        ]),
        select(vec![json!(null), json!(true), json!(1e21)]),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        let fields = prop::collection::vec((select(KEYS), inner.clone()), 0..4);
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            fields.prop_map(Value::from_iter),
            inner.prop_map(|value| value.to_string().into()),
        ]
    })
}

/// Generates a sentence that gives a personal value.
fn statement() -> impl Strategy<Value = String> {
    prop_oneof![
        formatted_value(),
        r"meu nome é [A-Z][qxz][a-z]{3,6} (da )?[A-Z][qxz][a-z]{3,6}",
        r"(cpf|telefone)(:| é|,) [1-9]( ?[0-9]){10}",
        r"moro na Rua [A-Z][qxz][a-z]{4}, [1-9][0-9]{0,3}(, apto [1-9][0-9])?",
        r"nasci em [12][0-8]/0[1-9]/19[0-9]{2}",
        r"a senha é [a-z]{4}[0-9]{2}",
        r"o pedido [0-9]{6,11} custou R\$ [0-9]{2},90",
    ]
}

/// Returns how often masking looks at a token of `text`.
fn operations(text: &str) -> usize {
    let known = "Nome: Maria Silva\nsenha: 111111111112\nRua Zed, 12\nnascimento: 12/05/1990\n";
    let before = OPERATIONS.get();
    mask(&format!("{known}{text}"));
    OPERATIONS.get() - before
}

fn assert_linear(unit: &str) {
    let small = operations(&unit.repeat(300));
    let large = operations(&unit.repeat(1200));
    assert!(large < 5 * small, "{unit:?}: {small}, then {large}");
    assert!(large < 1000 * 1200 * unit.len(), "{unit:?}: {large}");
}

#[test]
fn work_is_linear_in_the_worst_known_cases() {
    for unit in [
        "1 ",
        "12 ",
        "1.",
        "1,",
        "um ",
        "cpf 1 ",
        "senha:",
        "senha a",
        "[",
        "{\"a\":",
        "'a ",
        "a:'",
        "a@",
        "sk-",
        "<a>",
        "cpf|",
        "a|cpf\n",
        "Maria ",
        "Rua ",
        "1 Zed Street ",
        "nome: ",
        "endereço ",
        "endereco:\n ",
        "[\"cpf\"],",
        "a=",
        "ç",
    ] {
        assert_linear(unit);
    }
}

proptest! {
    #![proptest_config(crate::tests::seeded())]

    #[test]
    fn a_formatted_value_never_survives(
        before in "[a-zà-ú ,:]{0,20}",
        value in formatted_value(),
        after in "[a-zà-ú ,.]{0,20}",
    ) {
        let masked = mask(&format!("{before} {value} {after}"));
        prop_assert!(masked.starts_with(&format!("{before} [")), "{masked}");
        prop_assert!(masked.ends_with(&format!("_1] {after}")), "{masked}");
    }

    #[test]
    fn any_text_can_be_masked_and_keeps_its_letters(text in "[0-9 ().+/\u{A0}\u{2011}é-]{0,60}") {
        prop_assert_eq!(mask(&text).matches('é').count(), text.matches('é').count());
    }

    #[test]
    fn masking_twice_is_masking_once(statements in prop::collection::vec(statement(), 1..6)) {
        let masked = mask(&statements.join(". "));
        prop_assert_eq!(mask(&masked), masked);
    }

    #[test]
    fn masked_json_is_valid(value in any_json(), is_pretty: bool) {
        let text = if is_pretty { format!("{value:#}") } else { value.to_string() };
        let masked = mask_result(&text);
        prop_assert!(serde_json::from_str::<Value>(&masked).is_ok(), "{text}\n{masked}");
    }

    #[test]
    fn a_jumble_keeps_the_placeholders_that_it_was_given(text in jumble(40)) {
        let masked = mask(&text);
        let count = |text: &str| Scan::new(text, Origin::Tag, MaskRules::built_in()).placeholders.len();
        prop_assert!(count(&mask(&masked)) >= count(&masked), "{masked}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..crate::tests::seeded() })]

    #[test]
    fn work_is_linear(unit in jumble(6)) {
        assert_linear(&unit);
    }
}
