//! What a customer's message shows by itself.

use super::*;

#[test]
fn numbers_and_addresses_are_found_by_their_shape_or_label() {
    assert_masks(
        mask,
        &[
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
                r#"{"customer_cpf":"[CPF_1]"}"#,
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
                "meu número é [PHONE_1], me liga no [PHONE_1]",
            ),
            ("it is 415 555 2671", "it is [PHONE_1]"),
            (
                r#"{"customerPhoneNumber":"1133334444","cpf":1234567890}"#,
                r#"{"customerPhoneNumber":"[PHONE_1]","cpf":"[CPF_1]"}"#,
            ),
            (
                "11 98765 - 4321 e 529.982.247 - 25 e 529-982-247-25",
                "[PHONE_1] e [CPF_1] e [CPF_1]",
            ),
            ("4111  1111  1111  1111", "[CARD_1]"),
            ("CNPJ 12ABC34501DE35", "CNPJ [CNPJ_1]"),
            ("5511987654321@s.example.net", "[EMAIL_1]"),
        ],
    );
}

#[test]
fn amounts_dates_and_order_numbers_stay() {
    assert_keeps(
        mask,
        &[
            "R$ 1.234.567,89 e R$ 249,90",
            "10/05/2026, 2026-06-10, 2026-08-13T12:06:28.027Z, 13.08.2026 14:30",
            "de 2025-2026",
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
            "23793.38128 60007.827136 95000.063305 9 75520000037000",
            "R$ 370,00 23793.38128 60007.827136 95000.063305 9 75520000037000",
            "83620000000-5 66780048100-0 18097565731-3 00158963608-1",
            "3526 0811 2223 3300 0181 5500 1000 0012 3410 0001 2345",
            "o SAC é 0800 721 4321, ligue 0800-7214321",
            "voo G3 1234, localizador XK9L2P, assento 12A, 2 malas de 23 kg",
            "cartão final 7803, credit card ending in 2172, credit_card_2929732",
            "a conta de 2025 veio 1500 reais, o limite do cartão é 5000",
            "deu erro código 5012, o código do produto é 778812, código de rastreio 123456",
            "são dois boletos de cento e vinte reais, um momento",
            "o protocolo é dois zero dois seis zero oito um três quatro cinco seis",
            "esqueci minha senha ontem, a senha é inválida, senha de 6 dígitos, a senha do Wi-Fi",
            "o token expira em 300 segundos. A senha vale por 24h",
            "siga @loja.oficial, use react@18.2.0, look at example.com",
            "a rua está sem luz há 3 dias, moro em São Paulo há 10 anos, praça de alimentação",
            "o nome do plano é Controle Max, meu nome está sujo, sou cliente há anos",
            "sou de Belo Horizonte, vou para João Pessoa, Aeroporto Santos Dumont",
            "[0.2425, -0.1234, 0.9871]",
            "release 2026.08.13-1, gpt-4o-2024-08-06, claude-3-5-sonnet-20241022",
        ],
    );
}

#[test]
fn dictated_values_are_found() {
    assert_masks(
        mask,
        &[
            (
                "é cinco dois nove nove oito dois dois quatro sete dois cinco, um momento",
                "é [CPF_1], um momento",
            ),
            (
                "quinhentos e vinte e nove novecentos e oitenta e dois duzentos e quarenta e sete vinte e cinco ou 52998224725",
                "[CPF_1] ou [CPF_1]",
            ),
            ("5 2 9 9 8 2 2 4 7 2 5", "[CPF_1]"),
            ("529, 982, 247, 25", "[CPF_1]"),
            ("529. 982. 247. 25.", "[CPF_1]."),
            ("meu CPF, 5 2 9 9 8 2 2 4 7 2 6", "meu CPF, [CPF_1]"),
            ("meu cpf é 529,982,247-25", "meu cpf é [CPF_1]"),
            ("529 ponto 982 ponto 247 traço 25", "[CPF_1]"),
            ("4 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1", "[CARD_1]"),
            ("o telefone é 11, 9, 8765, 4321", "o telefone é [PHONE_1]"),
            (
                "onze nove oito sete meia cinco quatro três dois um ou (11) 98765-4321",
                "[PHONE_1] ou [PHONE_1]",
            ),
            (
                "my phone is four one five double five five two six seven one",
                "my phone is [PHONE_1]",
            ),
            (
                "o código é quatro oito dois nove um três",
                "o código é [CODE_1]",
            ),
            (
                "é joana ponto prado arroba exemplo ponto com, ou joana.prado@exemplo.com",
                "é [EMAIL_1], ou [EMAIL_1]",
            ),
            (
                "pode mandar para joana prado noventa arroba gmail ponto com ponto br tá",
                "pode mandar para [EMAIL_1] tá",
            ),
            ("it is kim dot lo at example dot com", "it is [EMAIL_1]"),
            (
                "nasci em sete de março de mil novecentos e oitenta e oito, 07/03/1988",
                "nasci em [BIRTHDATE_1], [BIRTHDATE_1]",
            ),
            (
                "born on March twenty first nineteen eighty eight or 1988-03-21",
                "born on [BIRTHDATE_1] or [BIRTHDATE_1]",
            ),
        ],
    );
}

#[test]
fn encodings_and_slips_hide_nothing() {
    assert_masks(
        mask,
        &[
            (
                "https://x.example/c?email=joana.prado%40exemplo.com&tel=%2811%29%2098765-4321&q=CPF%2052998224725",
                "https://x.example/c?email=[EMAIL_1]&tel=[PHONE_1]&q=CPF%20[CPF_1]",
            ),
            (
                "?to=ana%2540exemplo.com&nome=Ubirajara+Kowalski&token=abcdef&n=1",
                "?to=[EMAIL_1]&nome=[NAME_1]+[NAME_2]&token=[SECRET_1]&n=1",
            ),
            (
                "529.982\u{200B}.24\u{200D}7-25 ana\u{200B}@exem\u{AD}plo.com",
                "[CPF_1] [EMAIL_1]",
            ),
            (
                "５２９.９８２.２４７-２５ ana&#64;exemplo.com",
                "[CPF_1] [EMAIL_1]",
            ),
            (
                "joao.silva @gmail.com, joao.silva@gmail,com e joao.silva@gmail",
                "[EMAIL_1], [EMAIL_1] e [EMAIL_2]",
            ),
            ("zed[at]exemplo.com", "[EMAIL_1]"),
            ("meu cnpj é 12.abc.345/01de-35", "meu cnpj é [CNPJ_1]"),
            (
                "segunda via da fatura 52998224725",
                "segunda via da fatura [CPF_1]",
            ),
            (
                "00020126330014BR.GOV.BCB.PIX0111529982247255204000053039865802BR5911JOANA PRADO6009SAO PAULO6304A1B2 529.982.247-25",
                "00020126330014BR.GOV.BCB.PIX0111[PIX_1]5204000053039865802BR5911[NAME_1] [NAME_2]6009SAO PAULO6304A1B2 [PIX_1]",
            ),
            (
                "00020126370014br.gov.bcb.pix0115ana@exemplo.com5204000053039865802BR5909LOJA AZUL6005NATAL",
                "00020126370014br.gov.bcb.pix0115[PIX_1]5204000053039865802BR5909LOJA AZUL6005NATAL",
            ),
        ],
    );
}

#[test]
fn labels_say_what_a_value_is() {
    assert_masks(
        mask,
        &[
            (
                "RG 24.678.131-2, CEP 01310-100, nascida em 07/03/1988, chave pix 6f1c2d3e-4a5b-4c6d-8e7f-9a0b1c2d3e4f",
                "RG [DOCUMENT_1], CEP [POSTCODE_1], nascida em [BIRTHDATE_1], chave pix [PIX_1]",
            ),
            (
                "24.678.131-X e passaporte FZ123456",
                "[DOCUMENT_1] e passaporte [DOCUMENT_2]",
            ),
            ("cvv 737, senha 904512", "cvv [CODE_1], senha [SECRET_1]"),
            ("a senha do cartão é 4821", "a senha do cartão é [SECRET_1]"),
            (
                "o código de 6 dígitos que recebi é 482913",
                "o código de 6 dígitos que recebi é [CODE_1]",
            ),
            (
                "minha senha é Gir@ssol! e a antiga senha: girafa.",
                "minha senha é [SECRET_1] e a antiga senha: [SECRET_2].",
            ),
            (
                "my password is hunter2, thanks",
                "my password is [SECRET_1], thanks",
            ),
            (
                "Authorization: Bearer eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOjF9.abc",
                "Authorization: Bearer [SECRET_1]",
            ),
            (
                "o código que chegou no meu celular foi 482 913",
                "o código que chegou no meu celular foi [CODE_1]",
            ),
            ("senha: cavalo bateria grampo", "senha: [SECRET_1]"),
            (
                "CPF/CNPJ: 52998224726, 123-45-6789",
                "CPF/CNPJ: [DOCUMENT_1], [DOCUMENT_2]",
            ),
            (
                "agência 1234, conta 56789-0",
                "agência [ACCOUNT_1], conta [ACCOUNT_2]",
            ),
            (
                "telefones 3333-4444 e 3333-5555",
                "telefones [PHONE_1] e [PHONE_2]",
            ),
            ("1133334444 é meu telefone", "[PHONE_1] é meu telefone"),
            (
                "o telefone do pedido é 3333-4444",
                "o telefone do pedido é [PHONE_1]",
            ),
            (
                "estou em -23.5505, -46.6333",
                "estou em -[LOCATION_1], -[LOCATION_2]",
            ),
            ("my user id is zed_okafor_3817", "my user id is [USER_1]"),
        ],
    );
}

#[test]
fn names_are_masked_word_by_word() {
    assert_masks(
        mask,
        &[
            (
                "Meu nome é Ubirajara da Kowalski e quero ajuda",
                "Meu nome é [NAME_1] da [NAME_2] e quero ajuda",
            ),
            (
                "meu nome é ubirajara kowalski quero a fatura",
                "meu nome é [NAME_1] [NAME_2] quero a fatura",
            ),
            (
                "Olá, sou Wanderley. Att,\nZuleica Okamoto",
                "Olá, sou [NAME_1]. Att,\n[NAME_2] [NAME_3]",
            ),
            ("meu nome e joana", "meu nome e [NAME_1]"),
            (
                "me chamo Rosa. Quero o vestido rosa",
                "me chamo [NAME_1]. Quero o vestido rosa",
            ),
            (
                "aqui é o Paulo, de São Paulo",
                "aqui é o [NAME_1], de São Paulo",
            ),
            (
                "o nome da minha mãe é Zuleica Dias, faz 5 dias",
                "o nome da minha mãe é [NAME_1] [NAME_2], faz 5 dias",
            ),
            (
                "transfere pro João Pereira",
                "transfere pro [NAME_1] [NAME_2]",
            ),
            ("falei com a Sra. Okamoto", "falei com a Sra. [NAME_1]"),
            (
                "My name is Will O'Hara. Will you help?",
                "My name is [NAME_1] O'[NAME_2]. Will you help?",
            ),
            (
                "Nome: Zuleica Okamoto CPF: 52998224726",
                "Nome: [NAME_1] [NAME_2] CPF: [CPF_1]",
            ),
        ],
    );
}

#[test]
fn addresses_are_masked_part_by_part() {
    assert_masks(
        mask,
        &[
            (
                "Rua das Flores, 123, apto 45 - Vila Mariana, São Paulo - SP, 01310-100",
                "[ADDRESS_1], [ADDRESS_2], apto [ADDRESS_3] - [ADDRESS_4], São Paulo - SP, [POSTCODE_1]",
            ),
            (
                "moro na rua boa vista número cento e vinte e três",
                "moro na [ADDRESS_1] número [ADDRESS_2]",
            ),
            (
                "Av. 9 de Julho, nº 1.578, bloco B",
                "[ADDRESS_1], nº [ADDRESS_2], bloco [ADDRESS_3]",
            ),
            (
                "281 Spruce Street, Suite 942, San Diego, CA 92164",
                "[ADDRESS_1] [ADDRESS_2], Suite [ADDRESS_3], San Diego, CA [POSTCODE_1]",
            ),
            (
                "R. Dr. Arnaldo, 3 ou Rua Doutor Arnaldo 3",
                "[ADDRESS_1], [ADDRESS_2] ou [ADDRESS_1] [ADDRESS_2]",
            ),
            (
                "I live at 12 baker street",
                "I live at [ADDRESS_1] [ADDRESS_2]",
            ),
            (
                "meu endereço é Paulista, 1000",
                "meu endereço é [ADDRESS_1], [ADDRESS_2]",
            ),
        ],
    );
}

#[test]
fn a_placeholder_that_is_there_already_is_not_given_to_another_value() {
    assert_eq!(mask("[CPF_1] ou 529.982.247-25"), "[CPF_1] ou [CPF_2]");
}
