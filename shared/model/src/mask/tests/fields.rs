//! What a tool's result shows by its keys.

use regex::Regex;

use super::*;

#[test]
fn a_value_under_a_personal_key_is_masked() {
    assert_masks(
        mask_result,
        &[
            (
                r#"{"cpf": 52998224726.0, "msisdn": 5.511987654321e12}"#,
                r#"{"cpf": "[CPF_1]", "msisdn": "[PHONE_1]"}"#,
            ),
            (
                r#"{"telefones": ["1133334444", 1133335555]}"#,
                r#"{"telefones": ["[PHONE_1]", "[PHONE_2]"]}"#,
            ),
            (
                r#"{"telefone":{"ddd":"11","numero":"987654321"}}"#,
                r#"{"telefone":{"ddd":"11","numero":"[PHONE_1]"}}"#,
            ),
            (
                r#"{"name": {"first": "Zed", "last": "Do"}, "dob": "1982-10-19"}"#,
                r#"{"name": {"first": "[NAME_1]", "last": "[NAME_2]"}, "dob": "[BIRTHDATE_1]"}"#,
            ),
            (
                r#"{"nomeMae":"ZULEICA DA CONCEI\u00c7\u00c3O","NM_TITULAR":"ubirajara"}"#,
                r#"{"nomeMae":"[NAME_1] DA [NAME_2]","NM_TITULAR":"[NAME_3]"}"#,
            ),
            (
                r#"{"nomecliente":"Zuleica","cpftitular":"52998224726"}"#,
                r#"{"nomecliente":"[NAME_1]","cpftitular":"[CPF_1]"}"#,
            ),
            (
                r#"{"endereco":{"logradouro":"Rua Boa Vista","numero":12,"complemento":"fundos","bairro":"Centro","cidade":"Natal","cep":1310100}}"#,
                r#"{"endereco":{"logradouro":"[ADDRESS_1]","numero":"[ADDRESS_2]","complemento":"[ADDRESS_3]","bairro":"[ADDRESS_4]","cidade":"Natal","cep":"[POSTCODE_1]"}}"#,
            ),
            (
                r#"{"address1":"281 Broadway","address2":"Suite 942","city":"Boston","zip":"02134"}"#,
                r#"{"address1":"[ADDRESS_1] [ADDRESS_2]","address2":"Suite [ADDRESS_3]","city":"Boston","zip":"[POSTCODE_1]"}"#,
            ),
            (
                r#"{"agencia":"0001","conta":"12345-6","chave_pix":"6f1c2d3e-4a5b-4c6d-8e7f-9a0b1c2d3e4f"}"#,
                r#"{"agencia":"[ACCOUNT_1]","conta":"[ACCOUNT_2]","chave_pix":"[PIX_1]"}"#,
            ),
            (
                r#"{"lat":-23.5505,"lng":-46.6333,"coordinates":[12.345,6.789]}"#,
                r#"{"lat":"[LOCATION_1]","lng":"[LOCATION_2]","coordinates":["[LOCATION_3]","[LOCATION_4]"]}"#,
            ),
            (
                r#"{"password":"a\"b, c","access_token":"tok_9","cvv":737}"#,
                r#"{"password":"[SECRET_1]","access_token":"[SECRET_2]","cvv":"[CODE_1]"}"#,
            ),
            (
                r#"{"documentos":[{"tipo":"RG","numero":"MG1234567"}]}"#,
                r#"{"documentos":[{"tipo":"RG","numero":"[DOCUMENT_1]"}]}"#,
            ),
            (
                r#"[{"field":"phone","value":"33334444"}]"#,
                r#"[{"field":"phone","value":"[PHONE_1]"}]"#,
            ),
            (
                r#"{"cpf":{"0":52998224726,"1":null}}"#,
                r#"{"cpf":{"0":"[CPF_1]","1":null}}"#,
            ),
            (
                r#"{"passengers":["Zed Okafor","Anya Li"],"user_id":"zed_okafor_1"}"#,
                r#"{"passengers":["[NAME_1] [NAME_2]","[NAME_3] [NAME_4]"],"user_id":"[USER_1]"}"#,
            ),
        ],
    );
}

#[test]
fn keys_are_read_in_every_usual_format() {
    assert_masks(
        mask_result,
        &[
            (
                r#"{"body":"{\"cpf\": 52998224726, \"sobrenome\": \"Okafor\"}"}"#,
                r#"{"body":"{\"cpf\": \"[CPF_1]\", \"sobrenome\": \"[NAME_1]\"}"}"#,
            ),
            (
                "{'sobrenome': \"D'Avila\", 'cpf': 52998224726, 'rg': None}",
                "{'sobrenome': \"D'[NAME_1]\", 'cpf': '[CPF_1]', 'rg': None}",
            ),
            (
                "[Customer(last_name='Okafor', phone='33334444')]",
                "[Customer(last_name='[NAME_1]', phone='[PHONE_1]')]",
            ),
            (
                r#"{"total": 1, "last_name": "Okaf"#,
                r#"{"total": 1, "last_name": "[NAME_1]"#,
            ),
            (
                "cliente:\n  nome: Zuleica\n  telefones:\n    - 33334444\n    - 33335555\nplano:\n  nome: Azul Total",
                "cliente:\n  nome: [NAME_1]\n  telefones:\n    - [PHONE_1]\n    - [PHONE_2]\nplano:\n  nome: Azul Total",
            ),
            (
                "<cliente><nome>Zuleica</nome><rg>1234567</rg></cliente><plano><nome>Azul</nome></plano>",
                "<cliente><nome>[NAME_1]</nome><rg>[DOCUMENT_1]</rg></cliente><plano><nome>Azul</nome></plano>",
            ),
            (
                "| Nome | Telefone | Valor |\n|---|---|---|\n| Zuleica | 33334444 | 12345678 |",
                "| Nome | Telefone | Valor |\n|---|---|---|\n| [NAME_1] | [PHONE_1] | 12345678 |",
            ),
            (
                "| Campo | Valor |\n|---|---|\n| Sobrenome | Okafor |\n| Plano | Azul |",
                "| Campo | Valor |\n|---|---|\n| Sobrenome | [NAME_1] |\n| Plano | Azul |",
            ),
            (
                "id,nome,cpf,endereco\n1,Zuleica,52998224726,\"Rua Azul, 12\"\n2,Zed,52998224727.0,",
                "id,nome,cpf,endereco\n1,[NAME_1],[CPF_1],\"[ADDRESS_1], [ADDRESS_2]\"\n2,[NAME_2],[CPF_2].0,",
            ),
            (
                r#"{"csv":"pedido;telefone\n11987654322;33334444"}"#,
                r#"{"csv":"pedido;telefone\n11987654322;[PHONE_1]"}"#,
            ),
            (
                "   sobrenome  nascimento\n0     Okafor  1982-10-19",
                "   sobrenome  nascimento\n0     [NAME_1]  [BIRTHDATE_1]",
            ),
            (
                r#"{"columns":["sobrenome","fone"],"rows":[["Okafor",33334444]]}"#,
                r#"{"columns":["sobrenome","fone"],"rows":[["[NAME_1]","[PHONE_1]"]]}"#,
            ),
            (
                "- **Name:** Zed Okafor\n- **Date of Birth:** October 5, 1957",
                "- **Name:** [NAME_1] [NAME_2]\n- **Date of Birth:** [BIRTHDATE_1]",
            ),
            ("52998224725", "\"[CPF_1]\""),
        ],
    );
}

#[test]
fn a_bare_name_is_masked_if_it_is_a_persons() {
    assert_masks(
        mask_result,
        &[
            (
                r#"{"nome":"Zuleica","cpf":"52998224726"}"#,
                r#"{"nome":"[NAME_1]","cpf":"[CPF_1]"}"#,
            ),
            (
                r#"{"nome":"Maria Okafor","plano":"Azul","valor":9}"#,
                r#"{"nome":"[NAME_1] [NAME_2]","plano":"Azul","valor":9}"#,
            ),
            (
                r#"{"nome":"Ubirajara Kowalski"}"#,
                r#"{"nome":"[NAME_1] [NAME_2]"}"#,
            ),
            (
                r#"{"titular":{"nome":"Zed","plano":{"nome":"Azul Total"}}}"#,
                r#"{"titular":{"nome":"[NAME_1]","plano":{"nome":"Azul Total"}}}"#,
            ),
        ],
    );
}

#[test]
fn what_is_only_about_a_personal_value_stays() {
    assert_keeps(
        mask_result,
        &[
            r#"{"mobile_data_bytes":5368709120,"last_call_at":1786633200,"linha_ativada_em":"20240115"}"#,
            r#"{"itens":[{"nome":"Plano 40GB","valor":129.9},{"nome":"Maria Mole","valor":6}]}"#,
            "Run(first_token=None, created=1749650000, timer=0x7f3a2c)",
            r#"{"nome":"Galaxy Fold","valor":9}"#,
            r#"{"nome":"Maria Mole","sku":"A1","server_address":"api.example.com"}"#,
            "| Ferramenta | Uso |\n|---|---|\n| reset_password | Envia o link |\n| cancelar | Encerra |",
            "Para a senha, use `reset_password` e depois `send_link`.",
            r#"{"nome_plano":"Azul Total","file_name":"Nota Final","name":"get_user"}"#,
            r#"{"phone":null,"cpf_valido":true,"senha":"expirada","password":"****","phone_type":"Mobile"}"#,
            r#"{"total_tokens":12345,"token_type":"Bearer","status_code":40412,"code":50012}"#,
            r#"{"pedido":{"numero":11987654321},"protocolo":"52998224725","numero_fatura":52998224725}"#,
            r#"{"cartao":{"last_four":"7803","limite":5000},"conta":{"valor":15000},"pix":{"valor":150}}"#,
            r#"{"cliente":"Premium","first_name":"não informado","endereco":"não informado"}"#,
            r#"{"user_id":"8812","customer":"Active","location":"Boston","date":"1982-10-19"}"#,
            "{\"required\": [\n\"senha\",\n\"usuario\",\n\"origem\"\n]}",
            "| Nome | Preço |\n|---|---|\n| Azul Total | 99,90 |",
        ],
    );
}

#[test]
fn a_teams_rules_add_to_the_built_in_ones() {
    let mut rules = MaskRules::built_in().clone();
    rules.add_key("numero matrícula", Treatment::Mask(Kind::Id));
    rules.add_key("indicado_por", Treatment::Mask(Kind::Name));
    rules.add_key("loja", Treatment::Keep);
    rules.add_pattern(
        Regex::new(r"sócio (\d{4})").unwrap(),
        Treatment::Mask(Kind::Id),
    );
    rules.add_pattern(Regex::new(r"\(11\) 4004-\d+").unwrap(), Treatment::Keep);
    assert_masks(
        |text| mask_result_with(&rules, text),
        &[
            (
                r#"{"numeroMatricula":["azul",7],"IndicadoPor":"zed","cpf":"52998224726"}"#,
                r#"{"numeroMatricula":["[ID_1]","[ID_2]"],"IndicadoPor":"[NAME_1]","cpf":"[CPF_1]"}"#,
            ),
            (
                "o número de matrícula é 88123, sócio 4471",
                "o número de matrícula é [ID_1], sócio [ID_2]",
            ),
            (
                r#"{"loja":{"fone":"(11) 3333-4444"},"nota":"ligue (11) 3333-4444, (11) 4004-1000 ou (11) 3333-5555"}"#,
                r#"{"loja":{"fone":"(11) 3333-4444"},"nota":"ligue (11) 3333-4444, (11) 4004-1000 ou [PHONE_1]"}"#,
            ),
        ],
    );
}
