use std::collections::BTreeMap;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{assert_says, settings, with};
use crate::variables::dotenv;
use crate::{Settings, Shown, parse};

#[test]
fn the_environment_wins_over_the_file_under_any_spelling() {
    let file = "@\u{feff}BATCH_SIZE=7\r\nEVALUATOR_MAX_ATTEMPTS=2\r\nDB_TABLE_PREFIX=team_\r\n\
                ADB_PASSWORD=hunter2\r\n";
    let settings = settings(&[(".env", file), ("EVALUATOR_BATCH_SIZE", "9")]).unwrap();
    assert_eq!(settings.batch_size, 9);
    assert_eq!(settings.max_attempts, 2);
    assert_eq!(settings.table_prefix, "TEAM");

    let shown = settings.variables.show();
    let origin = "EVALUATOR_BATCH_SIZE in the environment";
    assert!(shown.contains(&Shown::new("BATCH_SIZE", 9, origin)));
    assert!(!format!("{shown:?}").contains("hunter2"));
}

#[test]
fn a_bad_variable_is_named_with_its_remedy() {
    assert_says(
        settings(&[("BATCH_SIZE", "0")]),
        &["BATCH_SIZE in the environment", "from 1 to"],
    );
    assert_says(
        settings(&[("ADB_TABLE_PREFIX", "X; DROP")]),
        &["ADB_TABLE_PREFIX", "letters"],
    );
    assert_says(
        with(&[("AGENTS_CONFIG_PATH", "nope.yaml")], Settings::agents),
        &["nope.yaml", "does not exist"],
    );
}

#[test]
fn env_files_read_as_python_reads_them() {
    let text = "# note\n\nexport A = Pa$sw#rd # why\nB=(description= (port=1522))\n\
                C=C:\\new\\wallet\nD='${A} x' # c\n\
                E=\"one\\n\\\"${OUTER}\\\"\ntwo\"\nF=\nG= # none\nH=${NOPE:-5}\nI=it's";
    let values = dotenv::parse(".env", text, &[("OUTER".into(), "o".into())].into()).unwrap();
    let expected = [
        "Pa$sw#rd",
        "(description= (port=1522))",
        "C:\\new\\wallet",
        "${A} x",
        "one\n\"o\"\ntwo",
        "",
        "",
        "5",
        "it's",
    ];
    assert_eq!(values.values().collect::<Vec<_>>(), expected);

    for broken in ["A=1\nKEY: hunter2", "A=1\nKEY=\"hunter2\n"] {
        let message = assert_says(
            dotenv::parse(".env", broken, &BTreeMap::new()),
            &[".env, line 2"],
        );
        assert!(!message.contains("hunter2"));
    }
}

#[test]
fn a_comma_that_could_separate_thousands_is_refused_by_name() {
    for (name, value) in [
        ("RUN_MAX_COST", "1,000"),
        ("OUTAGE_SECONDS", "3,600"),
        ("OUTAGE_SECONDS", "100,000"),
        ("LLM_TIMEOUT_SECONDS", "1,200"),
        ("LLM_CACHED_INPUT_PRICE", "1,875"),
    ] {
        let environment = [
            ("LLM_PROVIDER", "mock"),
            ("LLM_INPUT_PRICE", "1"),
            ("LLM_OUTPUT_PRICE", "1"),
            (name, value),
        ];
        let problem = format!("{name} in the environment cannot be `{value}`");
        assert_says(
            with(&environment, Settings::judge),
            &[&problem, "comma could separate thousands"],
        );
    }
}

#[test]
fn a_decimal_comma_is_read_where_it_can_mean_nothing_else() {
    for (text, expected) in [
        ("0,5", 0.5),
        ("0,125", 0.125),
        ("1,25", 1.25),
        ("1,2500", 1.25),
        ("1000,500", 1000.5),
        ("1.875", 1.875),
    ] {
        assert_eq!(parse::number(0.0..=1e9)(text), Ok(expected), "{text}");
    }
    assert_eq!(parse::fraction("1,000"), Ok(1.0));
    assert_eq!(parse::fraction("12,500%"), Ok(0.125));
    let settings = settings(&[("OUTAGE_SECONDS", "0,5")]).unwrap();
    assert_eq!(settings.retry_timeout, Duration::from_millis(500));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_single_quoted_value_comes_back_whole(value in "[^'\r]{0,40}") {
        let text = format!("A=1\nKEY='{value}'\nB=2");
        let values = dotenv::parse(".env", &text, &BTreeMap::new()).unwrap();
        prop_assert_eq!(&values["KEY"], &value);
        prop_assert_eq!(values.len(), 3);
    }

    #[test]
    fn a_number_with_commas_between_its_thousands_is_never_read(
        text in r"[1-9][0-9]{0,2}(,[0-9]{3}){1,3}(\.[0-9]{2})?",
    ) {
        prop_assert!(parse::number(0.0..=1e12)(&text).is_err());
    }
}
