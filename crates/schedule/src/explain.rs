//! Shows the remarks that passes and schedules leave, under the user's own lines.

use granum_ir::{Array, Kernel, Remark, Span, Stmt};
use granum_launch::Schedule;

fn describe(Remark { topic, outcome, .. }: &Remark) -> String {
    match outcome {
        Ok(how) => format!("{topic}: {how}"),
        Err(obstacle) => format!("not {topic}: {obstacle}"),
    }
}

fn line_number(kernel: &Kernel, span: Span) -> u32 {
    kernel.sources[span.source].line_of(span.start)
}

/// The workunit's `def` line, and then each loop of `body` and each that a pass has removed.
pub(crate) fn render(kernel: &Kernel, body: &[Stmt], schedule: Schedule) -> String {
    render_under(kernel, body, &launch(kernel, schedule))
}

pub(crate) fn render_serial(main: &Kernel, body: &[Stmt]) -> String {
    render_under(main, body, "serial code on the CPU")
}

fn render_under(kernel: &Kernel, body: &[Stmt], heading: &str) -> String {
    let loops = granum_ir::statements(body).filter(|stmt| stmt.is_loop());
    let mut spans: Vec<_> = kernel.remarks.iter().map(|remark| remark.span).collect();
    spans.extend(loops.map(|stmt| stmt.span).chain([kernel.span]));
    spans.sort_by_key(|&span| (span != kernel.span, span.source, span.start));
    spans.dedup_by_key(|span| (span.source, span.start));
    let mut lines = Vec::new();
    for span in spans {
        let (source, number) = (&kernel.sources[span.source], line_number(kernel, span));
        let line = source.text.lines().nth((number - source.first_line) as usize);
        lines.push(format!("{}:{number}: {}", source.filename, line.unwrap_or_default().trim()));
        let is_own = |it: &&Remark| (it.span.source, it.span.start) == (span.source, span.start);
        let mut shown = Vec::from_iter((span == kernel.span).then(|| heading.to_owned()));
        for remark in kernel.remarks.iter().filter(is_own).map(describe) {
            shown.extend(Some(remark).filter(|it| !shown.contains(it)));
        }
        shown.extend(shown.is_empty().then(|| "runs its trips one by one".to_owned()));
        lines.extend(shown.iter().map(|remark| format!("    {remark}")));
    }
    // The user's text must not steer a terminal.
    lines.iter().map(|line| line.replace(char::is_control, " ") + "\n").collect()
}

/// What tells the explanations of one workunit apart.
fn launch(kernel: &Kernel, schedule: Schedule) -> String {
    let mut text = format!("{} schedule", if schedule == Schedule::Cpu { "CPU" } else { "GPU" });
    for (id, _) in kernel.input_arrays() {
        let Array { name, element, rank, .. } = &kernel.arrays[id];
        let is_strided = *rank > 0 && kernel.unit_axis(id).is_none();
        text += &format!(", {name}: {}{element}", if is_strided { "strided " } else { "" });
    }
    text
}

pub(crate) fn log(kernel: &Kernel) {
    for remark in kernel.remarks.iter().filter(|_| log::log_enabled!(log::Level::Info)) {
        let (name, line) = (&kernel.name, line_number(kernel, remark.span));
        match remark.span == kernel.span {
            true => log::info!("{name}: {}", describe(remark)),
            false => log::debug!("{name}: line {line}: {}", describe(remark)),
        }
    }
}
