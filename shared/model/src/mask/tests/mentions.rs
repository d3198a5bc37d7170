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
    assert_keeps(mask_result, &[r#"{"cidade": "Mariana"}"#]);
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
