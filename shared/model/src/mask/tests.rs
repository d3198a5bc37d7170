use proptest::prelude::*;

use super::Masker;

fn mask(text: &str) -> String {
    Masker::default().mask(text)
}

#[test]
fn personal_values_are_replaced() {
    for (text, expected) in [
        (
            "Meu CPF é 123.456.789-09, caiu?",
            "Meu CPF é [CPF_1], caiu?",
        ),
        ("é 111.222.333-44.", "é [CPF_1]."),
        ("12345678909", "[CPF_1]"),
        ("123 456 789 09 obrigado", "[CPF_1] obrigado"),
        ("123456789-09", "[CPF_1]"),
        ("cpf11122233344", "cpf[CPF_1]"),
        (
            r#"{"cpf":"11122233344","total":249.9}"#,
            r#"{"cpf":"[CPF_1]","total":249.9}"#,
        ),
        (
            r#"{"customer_cpf":11122233344}"#,
            r#"{"customer_cpf":[CPF_1]}"#,
        ),
        (r#""linha 1\n12345678909""#, r#""linha 1\n[CPF_1]""#),
        (
            "11.222.333/0001-81 ou 11222333000181",
            "[CNPJ_1] ou [CNPJ_1]",
        ),
        ("empresa 11222333000181", "empresa [CNPJ_1]"),
        ("12.ABC.345/01DE-35", "[CNPJ_1]"),
        ("4111 1111 1111 1111 12/28", "[CARD_1] 12/28"),
        ("4111111111111111", "[CARD_1]"),
        ("3782 822463 10005", "[CARD_1]"),
        ("cartão 1234567890123456", "cartão [CARD_1]"),
        (
            "+55 (11) 98765-4321, 5511987654321, 11987654321",
            "[PHONE_1], [PHONE_1], [PHONE_1]",
        ),
        ("(11 98765-4321)", "([PHONE_1])"),
        (
            "11 9 8765-4321 e (21) 3333\u{2011}4444",
            "[PHONE_1] e [PHONE_2]",
        ),
        ("98765-4321", "[PHONE_1]"),
        ("11987654321/21987654321", "[PHONE_1]/[PHONE_2]"),
        ("user-5511987654321", "user-[PHONE_1]"),
        ("meu telefone é 3333-4444", "meu telefone é [PHONE_1]"),
        (
            "(415) 555-0100, 415-555-0101, +44 20 7946 0958",
            "[PHONE_1], [PHONE_2], [PHONE_3]",
        ),
        ("call me at 4155550100", "call me at [PHONE_1]"),
        ("123.456.789-09 11987654321", "[CPF_1] [PHONE_1]"),
        (
            "Ana.Lima+x@example.com.br, ana.lima+x@EXAMPLE.com.br.",
            "[EMAIL_1], [EMAIL_1].",
        ),
        ("{'email': 'joão@example.org'}", "{'email': '[EMAIL_1]'}"),
        (r#""oi\nana@example.org""#, r#""oi\n[EMAIL_1]""#),
        (
            "segunda via do boleto. 52998224725",
            "segunda via do boleto. [CPF_1]",
        ),
        (
            "cadê meu pedido? 529 982 247 25",
            "cadê meu pedido? [CPF_1]",
        ),
        (
            "problema no pedido\n52998224725",
            "problema no pedido\n[CPF_1]",
        ),
        ("a fatura do 11987654321", "a fatura do [PHONE_1]"),
        (
            "meu celular novo é 987654321; tel. 3333-4444",
            "meu celular novo é [PHONE_1]; tel. [PHONE_2]",
        ),
        (
            "meu número é 1133334444, me liga no 3333-4444",
            "meu número é [PHONE_1], me liga no [PHONE_2]",
        ),
        ("it is 415 555 2671", "it is [PHONE_1]"),
        (
            r#"{"customerPhoneNumber":"1133334444","cpf":1234567890}"#,
            r#"{"customerPhoneNumber":"[PHONE_1]","cpf":[CPF_1]}"#,
        ),
        (
            "11 98765 - 4321 e 529.982.247 - 25 e 529-982-247-25",
            "[PHONE_1] e [CPF_1] e [CPF_1]",
        ),
        ("4111  1111  1111  1111", "[CARD_1]"),
        ("CNPJ 12ABC34501DE35", "CNPJ [CNPJ_1]"),
        ("5511987654321@s.example.net", "[EMAIL_1]"),
    ] {
        assert_eq!(mask(text), expected);
    }
}

#[test]
fn amounts_dates_and_order_numbers_stay() {
    for text in [
        "R$ 1.234.567,89 e R$ 249,90",
        "10/05/2026, 2026-06-10, 2026-08-13T12:06:28.027Z, 13.08.2026 14:30",
        "de 2025-2026, CEP 01310-100",
        "PED-2002, BR123456789, FAT-12345678909",
        "pedido 12345678909, order #11987654321, protocolo nº 2026081300012345",
        r#"{"order_id":"4111111111111111","sku":11987654321}"#,
        "order 112-1234567-1234567 and 1234567890",
        "0.24253562503633297 and 1786683600000",
        "550e8400-e29b-41d4-a716-551133334444",
        "100 200 300 400 500 600",
        "a linha 10/05/2026 e o cartão 12345678.90",
        "+1234.56 @home",
        r#"{"phone":null,"call_id":12345678,"code":"12ABC34501DE35"}"#,
        "o número do pedido é 11987654321",
    ] {
        assert_eq!(mask(text), text);
    }
}

#[test]
fn a_long_run_of_digits_is_no_trouble() {
    let text = format!("{} {}", "7".repeat(200_000), "1 ".repeat(5_000));
    assert_eq!(mask(&text), text);
}

/// Generates a CPF, a mobile number or an e-mail address, in its usual format.
fn formatted_value() -> impl Strategy<Value = String> {
    prop_oneof![
        r"[0-9]{3}\.[0-9]{3}\.[0-9]{3}-[0-9]{2}",
        r"\([1-9]{2}\) 9[0-9]{4}-[0-9]{4}",
        r"[a-z]{3,8}@[a-z]{3,8}\.com",
    ]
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
}
