//! A report as one page with its plots, which loads nothing and runs nothing.

use crate::{Report, Summary};

const STYLE: &str = include_str!("report.css");
const WIDTH: f64 = 420.0;
const HEIGHT: f64 = 220.0;
const MARGIN: f64 = 34.0;

pub(crate) fn page(report: &Report) -> String {
    let comparisons: String = report
        .comparisons
        .iter()
        .map(|comparison| format!("<li>{}</li>", escape(&comparison.sentence())))
        .collect();
    let against = match &report.configurations[..] {
        [first, _, ..] => format!("<h2>Against {}</h2><ul>{comparisons}</ul>", escape(&first.name)),
        _ => String::new(),
    };
    let sections: String = report.configurations.iter().map(|summary| section(summary, report)).collect();
    format!(
        "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width, initial-scale=1'>\
         <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\
         <title>Evaluation</title><style>{STYLE}</style><h1>Evaluation</h1><p class=faint>{}</p>{}{against}{sections}</html>\n",
        escape(&report.suite),
        facts(&report.terms()),
    )
}

fn section(summary: &Summary, report: &Report) -> String {
    let row = |(task, passed): (&String, &u32)| {
        let trials = report.trials;
        format!(
            "<tr><th scope=row>{}<td><meter value={passed} max={trials}></meter><td>{passed} of {trials}",
            escape(task)
        )
    };
    let tasks: String = summary.tasks.iter().map(row).collect();
    format!(
        "<h2>{}</h2>{}<div class=plots><figure>{}<figcaption><b class=any>pass@k</b>: one of k tries passes. \
         <b class=all>pass^k</b>: all k do. The bars are 95% intervals.</figcaption></figure><table>{tasks}</table></div>",
        escape(&summary.name),
        facts(&summary.lines(report.k)),
        curves(summary, report.k),
    )
}

fn curves(summary: &Summary, k: u32) -> String {
    let count = summary.curve.len();
    let x = |k: usize| MARGIN + (WIDTH - 2.0 * MARGIN) * (k as f64 - 0.5) / count as f64;
    let y = |share: f64| 10.0 + (HEIGHT - MARGIN - 10.0) * (1.0 - share);
    let mut svg =
        format!("<svg viewBox='0 0 {WIDTH} {HEIGHT}' role=img aria-label='pass@k and pass^k against k'>");
    for share in [0.0, 0.25, 0.5, 0.75, 1.0] {
        svg += &format!(
            "<path class=grid d='M{MARGIN} {0}H{1}'/><text x={2} y={0} dy=4 text-anchor=end>{share}</text>",
            y(share),
            WIDTH - MARGIN,
            MARGIN - 6.0
        );
    }
    svg.extend(
        (1..=count).map(|k| format!("<text x={:.1} y={} text-anchor=middle>{k}</text>", x(k), HEIGHT - 16.0)),
    );
    let series = [
        ("any", summary.curve.iter().map(|point| point.0).collect::<Vec<_>>(), summary.pass_at_k, -3.0),
        ("all", summary.curve.iter().map(|point| point.1).collect(), summary.pass_hat_k, 3.0),
    ];
    for (class, shares, estimate, nudge) in series {
        let points: Vec<(f64, f64)> = (1..).zip(shares).map(|(k, share)| (x(k), y(share))).collect();
        svg += &format!(
            "<g class={class}><polyline points='{}'/>",
            points.iter().map(|(x, y)| format!("{x:.1},{y:.1} ")).collect::<String>()
        );
        svg.extend(points.iter().map(|(x, y)| format!("<circle cx={x:.1} cy={y:.1} r=3 />")));
        if k as usize <= count {
            svg += &format!(
                "<path d='M{:.1} {:.1}V{:.1}'/>",
                x(k as usize) + nudge,
                y(estimate.low),
                y(estimate.high)
            );
        }
        svg += "</g>";
    }
    svg + &format!("<text x={} y={} text-anchor=middle>k</text></svg>", WIDTH / 2.0, HEIGHT - 2.0)
}

fn facts(lines: &[(String, String)]) -> String {
    let items: String =
        lines.iter().map(|(label, text)| format!("<dt>{}<dd>{}", escape(label), escape(text))).collect();
    format!("<dl>{items}</dl>")
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
