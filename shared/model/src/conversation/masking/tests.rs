use super::*;
use crate::conversation::{Dimension, Evidence, EvidenceKind, Preparation, prepare};

const POLICY: &str = "Seu nome é Clara. Em caso de dúvida, indique (11) 3003-1000 ou \
    sac@example.com. O reembolso leva 5 dias, e a taxa é de 737 pontos.";

fn masked<const N: usize>(mut turns: [Turn; N]) -> [Turn; N] {
    let masking = Some(MaskRules::built_in());
    let preparation = Preparation {
        masking,
        ..Preparation::default()
    };
    prepare(&mut turns, &preparation);
    turns
}

fn answer(turn: &Turn) -> &str {
    turn.answer.text().unwrap()
}

fn with_tool(user: &str, result: &str, answer: &str) -> Turn {
    Turn {
        evidence: vec![Evidence::new(EvidenceKind::ToolResult, "lookup", result)],
        ..Turn::example(user, answer)
    }
}

fn with_identity(mut turn: Turn, identity: &[(&str, &str)]) -> Turn {
    for (key, value) in identity {
        turn.identity.insert(key.to_string(), value.to_string());
    }
    turn
}

fn instructed(session_id: &str, instructions: &str, user: &str) -> Turn {
    Turn {
        session_id: session_id.to_owned(),
        instructions: Some(instructions.into()),
        ..Turn::example(user, "Meu nome é Clara. Ligue para 11 3003-1000.")
    }
}

#[test]
fn a_customer_whom_only_the_agent_names_is_masked() {
    let [turn] = masked([Turn::example("e o pedido?", "Luana, ele saiu hoje.")]);
    assert_eq!(answer(&turn), "[NAME_1], ele saiu hoje.");
}

#[test]
fn a_reply_is_what_the_agent_asked_for() {
    let mut wrong = Vec::new();
    for (question, reply, expected) in [
        ("Qual o seu telefone?", "1134567890", "[PHONE_1]"),
        (
            "Tem um celular?",
            "tenho sim, 987654321",
            "tenho sim, [PHONE_1]",
        ),
        ("What is your phone number?", "4155552671", "[PHONE_1]"),
        (
            "me diga o seu cpf",
            "cinco dois nove nove oito dois",
            "[CPF_1]",
        ),
        (
            "Informe o CPF e o número do pedido.",
            "52998224726 e 123456789",
            "[CPF_1] e 123456789",
        ),
        (
            "Enviei um código por SMS. Pode me dizer?",
            "é 482913",
            "é [CODE_1]",
        ),
        ("Digite a sua senha.", "girassol", "[SECRET_1]"),
        (
            "Digite a sua senha.",
            "acho que é Abc@1234",
            "acho que é [SECRET_1]",
        ),
        ("Digite a sua senha.", "não lembro", "não lembro"),
        (
            "Qual o seu nome completo?",
            "é ubirajara kowalski",
            "é [NAME_1] [NAME_2]",
        ),
        ("Com quem eu falo?", "Com a Zuleica", "Com a [NAME_1]"),
        ("Qual o seu nome?", "quero cancelar", "quero cancelar"),
        (
            "Your name?",
            "it is on file, and no travel insurance",
            "it is on file, and no travel insurance",
        ),
        ("Qual o nome do plano?", "Azul Total", "Azul Total"),
        (
            "Preciso de:\n1. Nome\n2. Data de nascimento",
            "Zed Okafor, 5/10/57",
            "[NAME_1] [NAME_2], [BIRTHDATE_1]",
        ),
        (
            "Qual o endereço?",
            "rua boa vista 12",
            "[ADDRESS_1] [ADDRESS_2]",
        ),
        ("Qual o CEP?", "01310100", "[POSTCODE_1]"),
        ("Qual o número do pedido?", "11987654321", "11987654321"),
        ("Quais os últimos dígitos do cartão?", "7803", "7803"),
        (
            "Seu telefone foi salvo. Qual o valor da recarga?",
            "100",
            "100",
        ),
        (
            "Your user ID and reservation ID, please?",
            "zed_okafor_1, JG7FMM",
            "[USER_1], JG7FMM",
        ),
    ] {
        let [_, turn] = masked([Turn::example("Oi", question), Turn::example(reply, "Ok.")]);
        if turn.user != expected {
            wrong.push(format!("{question} {}", turn.user));
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn a_question_stays_open_while_the_customer_looks_for_the_answer() {
    let turns = masked([
        Turn::example("Oi", "Qual o seu CPF?"),
        Turn::example("peraí", "Sem pressa."),
        Turn::example("52998224726", "Quantos pontos quer usar?"),
        Turn::example("123456789", "Feito."),
    ]);
    assert_eq!(turns[2].user, "[CPF_1]");
    assert_eq!(turns[3].user, "123456789");
}

#[test]
fn what_a_field_teaches_is_masked_in_every_turn_however_it_is_written() {
    let result = r#"{"first_name":"Sóphia","last_name":"Okafor","dob":"1957-10-05",
        "phone":"+55 11 3333-4444","logradouro":"Rua das Flores","numero":"123"}"#;
    let turns = masked([
        Turn::example(
            "oi, sophia aqui, sophia_okafor_7557, 33334444",
            "Obrigado, Sophia.",
        ),
        with_tool(
            "O-K-A-F-O-R",
            result,
            "October 5, 1957, 05/10/1957, mas não May 10, 1957.",
        ),
        Turn::example(
            "r. das flores 123",
            "Rua das Flores, 132. As flores chegam em 05/10.",
        ),
    ]);
    assert_eq!(
        turns[0].user,
        "oi, [NAME_1] aqui, [NAME_1]_[NAME_2]_7557, [PHONE_1]"
    );
    assert_eq!(answer(&turns[0]), "Obrigado, [NAME_1].");
    assert_eq!(turns[1].user, "[NAME_2]");
    assert_eq!(
        answer(&turns[1]),
        "[BIRTHDATE_1], [BIRTHDATE_1], mas não May 10, 1957."
    );
    assert_eq!(turns[2].user, "[ADDRESS_1] [ADDRESS_2]");
    assert_eq!(
        answer(&turns[2]),
        "[ADDRESS_1], [ADDRESS_3]. As flores chegam em 05/10."
    );
}

#[test]
fn a_name_is_not_masked_where_it_is_another_word() {
    let result = r#"{"first_name":"Mia","last_name":"May Price"}"#;
    let text = "Your flight to MIA on May 20 may have a new price, code 4MIA7";
    let [turn] = masked([with_tool("Hi", result, &format!("{text}, Ms. Price."))]);
    assert_eq!(answer(&turn), format!("{text}, Ms. [NAME_3]."));
}

#[test]
fn a_wrong_name_or_account_still_differs_from_the_right_one() {
    let result = r#"{"titular":"Maria Souza","conta":"12345-6"}"#;
    let [turn] = masked([with_tool(
        "Oi",
        result,
        "Olá, Marta! A conta 12345-7 é da Sra. Souza.",
    )]);
    assert_eq!(
        turn.evidence[0].text,
        r#"{"titular":"[NAME_1] [NAME_2]","conta":"[ACCOUNT_1]"}"#
    );
    assert_eq!(
        answer(&turn),
        "Olá, [NAME_3]! A conta [ACCOUNT_2] é da Sra. [NAME_2]."
    );
}

#[test]
fn the_last_digits_of_a_masked_number_stay_and_are_linked_to_it() {
    let result = r#"{"card":"4111111111111111"}"#;
    let [turn] = masked([with_tool(
        "Oi",
        result,
        "No cartão final 1111, e não no final 2222.",
    )]);
    assert_eq!(
        answer(&turn),
        "No cartão final 1111 [CARD_1], e não no final 2222."
    );
}

#[test]
fn a_number_that_a_tool_calls_a_protocol_stays_in_the_answer() {
    let [turn] = masked([with_tool(
        "Oi",
        r#"{"protocolo":"20926081301"}"#,
        "Anote: 20926081301.",
    )]);
    assert_eq!(answer(&turn), "Anote: 20926081301.");
}

#[test]
fn a_short_secret_is_masked_where_it_is_repeated_and_not_in_amounts() {
    let [turn] = masked([Turn::example(
        "cvv 737",
        "Recebi 737. São R$ 737, no voo 737 ou G3737.",
    )]);
    assert_eq!(
        answer(&turn),
        "Recebi [CODE_1]. São R$ 737, no voo 737 ou G3737."
    );
}

#[test]
fn arguments_earlier_turns_and_dimensions_are_masked() {
    let mut turn = with_tool("1134567890", "ok", "Feito.");
    turn.earlier = vec![Turn::example("me chamo Zuleica", "Qual o seu telefone?")];
    turn.evidence[0].arguments = r#"{"q":"Zuleica","to":1134567890}"#.to_owned();
    let dimensions = [
        ("intent", "falar com zuleica", "falar com [NAME_1]"),
        ("channel", "sms:+5511987654321", "sms:[PHONE_2]"),
        ("release", "2026.08.13-1", "2026.08.13-1"),
        (
            "model",
            "claude-3-5-sonnet-20241022",
            "claude-3-5-sonnet-20241022",
        ),
        ("route", "reset_password_2fa", "reset_password_2fa"),
    ];
    for (name, value, _) in dimensions {
        turn.dimensions
            .set(Dimension::named(name), Some(value.to_owned()));
    }
    let [turn] = masked([turn]);
    assert_eq!(turn.earlier[0].user, "me chamo [NAME_1]");
    assert_eq!(turn.user, "[PHONE_1]");
    assert_eq!(
        turn.evidence[0].arguments,
        r#"{"q":"[NAME_1]","to":"[PHONE_1]"}"#
    );
    for (name, _, expected) in dimensions {
        assert_eq!(turn.dimensions.get(&Dimension::named(name)), Some(expected));
    }
}

#[test]
fn instructions_that_hold_nothing_of_a_session_are_one_text_in_all_sessions() {
    let turns = masked([
        instructed("a", POLICY, "meu telefone é 3333-4444, ana@example.com"),
        instructed(
            "b",
            POLICY,
            "me chamo Zed Dias, cvv 737, protocolo 1130031000",
        ),
        instructed("c", POLICY, "oi"),
    ]);
    let first = turns[0].instructions.as_ref().unwrap();
    let expected = POLICY
        .replace("(11) 3003-1000", "[PHONE_1]")
        .replace("sac@example.com", "[EMAIL_1]");
    assert_eq!(**first, expected);
    for turn in &turns {
        assert!(Arc::ptr_eq(first, turn.instructions.as_ref().unwrap()));
        assert_eq!(answer(turn), "Meu nome é Clara. Ligue para [PHONE_1].");
    }
    assert_eq!(turns[0].user, "meu telefone é [PHONE_2], [EMAIL_2]");
}

#[test]
fn instructions_are_scanned_once_for_all_sessions() {
    let mut masker = SessionMasker::new(MaskRules::built_in());
    for session in ["a", "b"] {
        masker.mask(&mut [
            instructed(session, POLICY, "oi"),
            instructed(session, POLICY, "e?"),
        ]);
    }
    assert_eq!(masker.instruction_bytes, POLICY.len());
}

#[test]
fn a_sessions_own_data_is_masked_in_its_instructions() {
    let instructions = "Atenda Zuleica com calma.\nCPF: 52998224726\nNome do plano: Azul";
    let [turn] = masked([instructed(
        "a",
        instructions,
        "me chamo zuleica, 52998224726",
    )]);
    let expected = "Atenda [NAME_1] com calma.\nCPF: [CPF_1]\nNome do plano: Azul";
    assert_eq!(turn.instructions.as_deref(), Some(expected));
    assert_eq!(turn.user, "me chamo [NAME_1], [CPF_1]");
}

#[test]
fn a_session_too_large_to_keep_its_tokens_is_masked_alike() {
    let padding = "a ".repeat(MAX_TOKENIZED_BYTES / 2 + 1);
    let turns = masked([
        Turn::example(&padding, "Qual o seu telefone?"),
        with_tool("1134567890", r#"{"sobrenome":"Okafor"}"#, "Ok, okafor."),
    ]);
    assert_eq!(turns[1].user, "[PHONE_1]");
    assert_eq!(answer(&turns[1]), "Ok, [NAME_1].");
}

#[test]
fn the_identity_keys_of_the_customer_are_masked_whatever_their_shape() {
    let turn = Turn::example(
        "falo do 1133334444, compra 2233334444, zuleica, AC-7781",
        "",
    );
    let identity = [
        ("customer_key", "1133334444"),
        ("contract_key", "2233334444"),
        ("account_key", "ac7781"),
        ("customer_name", "Zuleica"),
    ];
    let [turn] = masked([with_identity(turn, &identity)]);
    assert_eq!(
        turn.user,
        "falo do [ID_1], compra 2233334444, [NAME_1], [ID_2]"
    );
    assert_eq!(turn.identity["customer_name"], "[NAME_1]");
}

#[test]
fn masking_spares_the_exported_ids_and_links_equal_values() {
    let identity = [
        (SESSION_KEY, "5511900000001"),
        ("customer_key", "5511900000001"),
        ("account_key", "30001311"),
    ];
    let turns = masked([
        with_identity(Turn::example("é 1133334444", "Anotado."), &identity),
        Turn::example("e o (11) 90000-0001?", "Ligo no telefone 11 3333-4444."),
    ]);
    assert_eq!(turns[0].identity[SESSION_KEY], "5511900000001");
    assert_eq!(turns[0].identity["customer_key"], "[PHONE_2]");
    assert_eq!(turns[0].identity["account_key"], "[ID_1]");
    assert_eq!(turns[1].user, "e o [PHONE_2]?");
    // Ten bare digits could be anything, but a later turn shows that these are a phone number.
    assert_eq!(turns[0].user, "é [PHONE_1]");
    assert_eq!(answer(&turns[1]), "Ligo no telefone [PHONE_1].");
}
