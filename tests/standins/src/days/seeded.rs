//! A whole day of invented conversations, the same for the same seed.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{FrameworkTurn, GenericTurn};
use crate::langfuse::Data;
use crate::values::{DAY_MS, fixture_millis, iso, stable_hash};

const MAX_TURNS: usize = 9;
const MAX_PAUSE_MS: i64 = 90_000;
/// This brings a verbose turn to the size of a real one, about 110 observations.
const VERBOSE_PADDING: usize = 82;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Shape {
    /// Message and answer on the trace itself.
    Generic,
    /// The Agent Framework's default trace mode.
    Verbose,
    /// The Agent Framework's compact trace mode.
    Compact,
}

/// What a turn is about. In its texts, `{}` stands for a number.
struct Topic {
    intent: &'static str,
    tool: &'static str,
    question: &'static str,
    answer: &'static str,
}

const TOPICS: [Topic; 10] = [
    Topic {
        intent: "billing",
        tool: "buscar_fatura",
        question: "Quanto ficou a conta deste mês?",
        answer: "A conta deste mês ficou em R$ {},00.",
    },
    Topic {
        intent: "billing",
        tool: "buscar_fatura",
        question: "Não reconheço uma cobrança de R$ {},00",
        answer: "Os R$ {},00 são de um pacote adicional.",
    },
    Topic {
        intent: "payment",
        tool: "buscar_pagamento",
        question: "Paguei R$ {},00 ontem, já consta?",
        answer: "Sim, recebemos R$ {},00 hoje cedo.",
    },
    Topic {
        intent: "payment",
        tool: "gerar_boleto",
        question: "Pode me mandar outro boleto?",
        answer: "Enviei um novo boleto de R$ {},00 por e-mail.",
    },
    Topic {
        intent: "plans",
        tool: "listar_planos",
        question: "Existe um plano mais barato que o meu?",
        answer: "Há uma opção por R$ {},00 ao mês.",
    },
    Topic {
        intent: "plans",
        tool: "buscar_consumo",
        question: "Quanta internet ainda tenho?",
        answer: "Restam {} GB até a próxima renovação.",
    },
    Topic {
        intent: "support",
        tool: "testar_linha",
        question: "Estou sem sinal desde a manhã",
        answer: "Há manutenção na região por mais {} minutos.",
    },
    Topic {
        intent: "support",
        tool: "abrir_chamado",
        question: "Preciso de um técnico aqui em casa",
        answer: "Abri o chamado {} para amanhã à tarde.",
    },
    Topic {
        intent: "orders",
        tool: "buscar_pedido",
        question: "Onde está o meu pedido {}?",
        answer: "O pedido {} já saiu para entrega.",
    },
    Topic {
        intent: "cancellation",
        tool: "simular_multa",
        question: "Se eu cancelar agora, pago multa?",
        answer: "A multa hoje seria de R$ {},00.",
    },
];
const OPENINGS: [&str; 5] = ["", "Oi! ", "Bom dia. ", "Por favor: ", "Outra dúvida. "];
const CLOSINGS: [&str; 4] = [
    "",
    " Posso ajudar em algo mais?",
    " Fico à disposição.",
    " Obrigado por aguardar.",
];
const CHANNELS: [&str; 3] = ["web", "whatsapp", "voice"];

/// Invents sessions of 1 to 9 turns, all inside the São Paulo day `date` (`YYYY-MM-DD`).
pub fn seeded_day(seed: u64, date: &str, agent: &str, sessions: usize, shape: Shape) -> Data {
    seeded_sessions(seed, date, agent, shape)
        .take(sessions)
        .collect()
}

/// Yields the sessions of [`seeded_day`] without end, for days too large to build at once.
pub fn seeded_sessions(
    seed: u64,
    date: &str,
    agent: &str,
    shape: Shape,
) -> impl Iterator<Item = Data> {
    let midnight = fixture_millis(&format!("{date}T03:00:00Z"));
    // Date and agent enter the seed so that two days in one project share no ids.
    let mut rng = Rng::with_seed(stable_hash(&format!("{seed}/{date}/{agent}")));
    std::iter::repeat_with(move || session(&mut rng, midnight, agent, shape))
}

fn session(rng: &mut Rng, midnight: i64, agent: &str, shape: Shape) -> Data {
    let session_id = format!("s-{:016x}", rng.u64(..));
    let channel = CHANNELS[rng.usize(..CHANNELS.len())];
    let first_topic = rng.usize(..TOPICS.len());
    let mut at = midnight + rng.i64(0..DAY_MS - MAX_TURNS as i64 * MAX_PAUSE_MS);
    let mut history: Vec<String> = Vec::new();
    let mut data = Data::default();
    for turn in 0..rng.usize(1..=MAX_TURNS) {
        let trace_id = format!("{:032x}", rng.u128(..));
        let Exchange {
            intent,
            tool,
            result,
            user,
            answer,
        } = exchange(rng, first_topic + turn);
        if shape == Shape::Generic {
            let turn = GenericTurn::new(&trace_id, &iso(at), user, answer)
                .session(&session_id)
                .meta("agent_id", agent)
                .meta("intent", intent)
                .tool(tool, result);
            data.extend(turn.build());
        } else {
            let answer = format!("[BillingAgent] {answer}");
            let turn = FrameworkTurn::new(&trace_id, &iso(at), agent, &session_id, &user, &answer)
                .channel(channel)
                .intent(intent)
                .tool(tool, result)
                .history(&history.iter().map(String::as_str).collect::<Vec<_>>());
            let turn = match shape {
                Shape::Compact => turn.compact(),
                _ => turn.padding(VERBOSE_PADDING),
            };
            data.extend(turn.build());
            history.extend([user, answer]);
        }
        at += rng.i64(5_000..MAX_PAUSE_MS);
    }
    data
}

struct Exchange {
    intent: &'static str,
    tool: &'static str,
    result: Value,
    user: String,
    answer: String,
}

fn exchange(rng: &mut Rng, topic: usize) -> Exchange {
    let topic = &TOPICS[topic % TOPICS.len()];
    let number = rng.u32(10..500);
    let opening = OPENINGS[rng.usize(..OPENINGS.len())];
    let closing = CLOSINGS[rng.usize(..CLOSINGS.len())];
    let fill = |text: &str| text.replace("{}", &number.to_string());
    Exchange {
        intent: topic.intent,
        tool: topic.tool,
        result: json!({"valor": number, "situacao": "confirmado"}),
        user: format!("{opening}{}", fill(topic.question)),
        answer: format!("{}{closing}", fill(topic.answer)),
    }
}
