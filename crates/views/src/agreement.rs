//! Measures how often the judging model agrees with a labelled file. Its calls are a run's like any other.

use std::path::Path;

use provost_config::read_text;
use provost_core::{ErrorCode, Inquiry, Problem, RunState, Status, syntax_hint, wilson};
use provost_home::home::Home;
use serde::{Deserialize, Serialize};

use crate::opinion;

const MAX_EXAMPLES: usize = 2_000;

#[derive(Serialize, Deserialize)]
pub struct Example {
    pub question: String,
    pub material: String,
    label: bool,
    #[serde(default)]
    line: usize,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Agreement {
    pub model: String,
    pub scripted: bool,
    pub examples: usize,
    /// An unclear answer agrees with nothing.
    pub agreement: f64,
    /// Wilson's, at 95%.
    pub interval: (f64, f64),
    /// Cohen's. Absent where chance alone would always agree.
    pub kappa: Option<f64>,
    /// The lines of the examples that it passed wrongly, failed wrongly, or gave no clear answer to.
    pub false_yes: Vec<usize>,
    pub false_no: Vec<usize>,
    pub unclear: Vec<usize>,
}

/// `None` unless the run is one of those, and has all of its answers.
pub(crate) fn agreement_of(home: &Home, state: &RunState) -> Result<Option<Agreement>, Problem> {
    let (Some(inquiry @ Inquiry { instructions: None, .. }), Some(model), Status::Returned) =
        (&state.inquiry, &state.terms.model, state.status)
    else {
        return Ok(None);
    };
    let examples: Vec<Example> = home.journal.json(inquiry.case)?;
    let answers = inquiry.answers.iter().map(|answer| Ok(opinion::read(&home.journal.text(*answer)?).0));
    let answers = answers.collect::<Result<Vec<_>, Problem>>()?;
    Ok(Some(Agreement {
        model: model.name.clone(),
        scripted: model.api == "script",
        ..measure(&examples, &answers)
    }))
}

pub fn read_examples(file: &Path) -> Result<Vec<Example>, Problem> {
    let bad = |what: String| {
        let hint =
            r#"each line is like {"question": "Is it polite?", "material": "Thank you.", "label": true}"#;
        Problem::new(ErrorCode::BadExamples, format!("{}{what}", file.display()), hint)
    };
    let text = read_text(file)?;
    if text.trim_start().starts_with('[') {
        return Err(bad(" is a JSON list, and must have one example to a line".into()));
    }
    let lines = (1..).zip(text.lines()).filter(|(_, text)| !text.trim().is_empty());
    let parse = |(line, text)| {
        serde_json::from_str(text).map(|example| Example { line, ..example }).map_err(|error| {
            // The parser saw only this line, and so calls it the first.
            let problem = bad(format!(", line {line}: {error}").replace(" at line 1 column", " at column"));
            Problem { hint: syntax_hint(text, 1, &problem.hint), ..problem }
        })
    };
    match lines.map(parse).collect::<Result<Vec<_>, _>>()? {
        examples if (1..=MAX_EXAMPLES).contains(&examples.len()) => Ok(examples),
        _ => Err(bad(format!(" must have from 1 to {MAX_EXAMPLES} examples"))),
    }
}

fn measure(examples: &[Example], answers: &[Option<bool>]) -> Agreement {
    let lines = |label: Option<bool>, answer: Option<bool>| -> Vec<usize> {
        let matching = examples
            .iter()
            .zip(answers)
            .filter(|(example, given)| **given == answer && label.is_none_or(|label| example.label == label));
        matching.map(|(example, _)| example.line).collect()
    };
    let (count, both) = (examples.len() as f64, [true, false]);
    let share = |lines: Vec<usize>| lines.len() as f64 / count;
    let agreement: f64 = both.iter().map(|yes| share(lines(Some(*yes), Some(*yes)))).sum();
    let labelled = |yes: bool| examples.iter().filter(|example| example.label == yes).count() as f64 / count;
    let chance: f64 = both.iter().map(|yes| labelled(*yes) * share(lines(None, Some(*yes)))).sum();
    Agreement {
        examples: examples.len(),
        agreement,
        interval: wilson(agreement, count),
        kappa: (chance < 1.0).then(|| (agreement - chance) / (1.0 - chance)),
        false_yes: lines(Some(false), Some(true)),
        false_no: lines(Some(true), Some(false)),
        unclear: lines(None, None),
        ..Agreement::default()
    }
}
