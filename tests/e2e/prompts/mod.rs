//! Snapshots of the exact prompts. Changing one makes a new judge, so it must be done on purpose:
//! run this test with `UPDATE_SNAPSHOTS=1`, and read the difference.

use crate::world::*;

#[test]
fn the_judge_is_sent_the_prompts_of_the_snapshots() {
    for mode in ["turn", "session"] {
        let mut world = World::with_sessions(0);
        world
            .set("JUDGE_MODE", mode)
            .set("EVALUATOR_TIMEZONE", "America/Sao_Paulo");
        world.write("chat.json", &read_project("tests/e2e/prompts/chat.json"));
        world.night("--input chat.json", 0);

        let calls = world.llm.calls();
        let write = |call: &af_standins::llm::Call| {
            format!("=== system\n{}\n=== user\n{}\n", call.system(), call.user())
        };
        let mut prompts: Vec<_> = calls.iter().map(write).collect();
        prompts.sort();
        let sent = prompts.join("\n");

        let snapshot = format!("tests/e2e/prompts/{mode}_mode.txt");
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            std::fs::write(project(&snapshot), &sent).unwrap();
        }
        assert_eq!(sent, read_project(&snapshot));
    }
}
