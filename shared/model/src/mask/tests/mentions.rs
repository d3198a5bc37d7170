//! Values that are only mentioned in passing, with no field, label or question to announce them.

use super::*;

#[test]
fn someone_whom_a_customer_mentions_is_masked() {
    assert_masks(
        mask,
        &[
            ("era pra Luana", "era pra [NAME_1]"),
            ("deixa com o Raimundo", "deixa com o [NAME_1]"),
            (
                "minha sogra, Ondina Wolff",
                "minha sogra, [NAME_1] [NAME_2]",
            ),
            ("meu neto Juninho viu", "meu neto [NAME_1] viu"),
        ],
    );
}

#[test]
fn a_given_name_in_a_title_a_place_or_a_greeting_stays() {
    assert_keeps(
        mask,
        &[
            "quero o Buquê Carolina",
            "vou para João Pessoa",
            "no Hospital Samuel Libânio",
            "fica em Santa Helena",
            "Oi Julia, tudo bem?",
        ],
    );
}

#[test]
fn someone_whom_a_tool_mentions_is_masked() {
    assert_masks(
        mask_result,
        &[
            (
                r#"{"pago_por": "Rubens Wolff"}"#,
                r#"{"pago_por": "[NAME_1] [NAME_2]"}"#,
            ),
            (
                "Entregue para Geraldo, hoje",
                "Entregue para [NAME_1], hoje",
            ),
            (
                r#"{"passageiros": ["WOLFF/RENATA"]}"#,
                r#"{"passageiros": ["[NAME_1]/[NAME_2]"]}"#,
            ),
        ],
    );
    assert_keeps(mask_result, &[r#"{"cidade": "Mariana"}"#, "route MIA-JFK"]);
}

#[test]
fn a_pause_does_not_end_a_dictated_number() {
    assert_masks(
        mask,
        &[
            (
                "cinco dois nove peraí nove oito dois é dois quatro sete dois cinco",
                "[CPF_1]",
            ),
            ("529 hum 982 247 25", "[CPF_1]"),
        ],
    );
    assert_keeps(mask, &["o código 3 é 150"]);
}

#[test]
fn a_house_number_is_masked_with_its_flat_and_beside_a_postcode() {
    assert_masks(
        mask_result,
        &[
            ("Rua das Flores, 720/301", "[ADDRESS_1], [ADDRESS_2]"),
            (
                r#"{"cep": "80230100", "numero": "1487"}"#,
                r#"{"cep": "[POSTCODE_1]", "numero": "[ADDRESS_1]"}"#,
            ),
            ("Rua das Flores, 08/2026", "[ADDRESS_1], 08/2026"),
        ],
    );
}

#[test]
fn a_vehicles_plate_is_masked_and_a_circuit_board_is_not() {
    assert_masks(mask, &[("a placa é ABC1D23", "a placa é [ID_1]")]);
    assert_keeps(mask, &["a placa mãe B450 queimou"]);
}

#[test]
fn a_rare_given_name_is_found_by_its_surname_or_its_document() {
    assert_masks(
        mask,
        &[
            ("paga o Ondino Mendes", "paga o [NAME_1] [NAME_2]"),
            (
                "vai a Ondina Wolff, RG 1234567",
                "vai a [NAME_1] [NAME_2], RG [DOCUMENT_1]",
            ),
            (
                "sra. Ondina, ou ondina batista",
                "sra. [NAME_1], ou [NAME_1] [NAME_2]",
            ),
        ],
    );
    assert_keeps(
        mask,
        &["comprei uma Air Fryer Mondial", "fui a Porto Seguro"],
    );
}

#[test]
fn a_holder_and_a_display_name_are_people() {
    assert_masks(
        mask_result,
        &[
            (
                r#"{"account_holder": "Ondina Wolff"}"#,
                r#"{"account_holder": "[NAME_1] [NAME_2]"}"#,
            ),
            (
                r#"{"user": {"displayName": "Ondina"}}"#,
                r#"{"user": {"displayName": "[NAME_1]"}}"#,
            ),
            (
                r#"{"para": "Ondino Mendes"}"#,
                r#"{"para": "[NAME_1] [NAME_2]"}"#,
            ),
            ("PIX CRED RENATA WOLFF", "PIX CRED [NAME_1] [NAME_2]"),
        ],
    );
    assert_keeps(mask_result, &[r#"{"plan": {"displayName": "Alta Renda"}}"#]);
}

#[test]
fn an_abbreviated_label_does_not_end_its_sentence() {
    assert_masks(mask, &[("nasc. 03/12/1941", "nasc. [BIRTHDATE_1]")]);
}
