//! The coverage flags of `unittest` and `test`: a table, an LCOV file and a threshold.

use std::path::PathBuf;

use clap::Args;

use crate::helm::{CoverageTally, FileCoverage};
use crate::inspect::escape::visible;
use crate::model::{Result, error};
use crate::system::changes;

/// A row of the table lists this many stretches of lines that never ran.
const MOST_STRETCHES_SHOWN: usize = 8;

#[derive(Args)]
#[command(next_help_heading = "Coverage")]
pub struct CoverageArgs {
    /// Print how many lines and branches of each template ran
    #[arg(long)]
    coverage: bool,
    /// Write the coverage to this file, as LCOV
    #[arg(long, value_name = "FILE")]
    coverage_file: Option<PathBuf>,
    /// Fail if a smaller share of the templates' lines ran
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_under: Option<f64>,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("it must be a number from 0 to 100")
}

impl CoverageArgs {
    /// An empty tally, if any of the flags asks for one.
    pub fn tally(&self) -> Option<CoverageTally> {
        (self.coverage || self.coverage_file.is_some() || self.fail_under.is_some()).then(CoverageTally::default)
    }

    /// Writes the LCOV file, and adds the table to a report.
    pub fn report(&self, tally: Option<&CoverageTally>, text: &mut String) -> Result<()> {
        let files = tally.map(CoverageTally::files).unwrap_or_default();
        if let Some(path) = &self.coverage_file {
            let records: String = files.iter().map(|(name, file)| lcov_record(name, file)).collect();
            changes::write_file(path, records.as_bytes())?;
        }
        if self.coverage {
            *text += &format!("\n{}", table(&files));
        }
        Ok(())
    }

    /// Fails if the coverage is below the threshold.
    pub fn check(&self, tally: Option<&CoverageTally>) -> Result<()> {
        let (Some(least), Some(tally)) = (self.fail_under, tally) else { return Ok(()) };
        let lines: Share = tally.files().iter().flat_map(|(_, file)| line_counts(file)).collect();
        if lines.all == 0 {
            return Err(error!("`--fail-under` has nothing to measure: no chart has a template"));
        }
        if (lines.ran * 100) as f64 >= least * lines.all as f64 {
            return Ok(());
        }
        Err(error!("{} of the templates' lines ran, which is less than {least}%", lines.percent())
            .hint("`--coverage` lists the lines that never ran"))
    }
}

/// How many of some lines or branches ran.
struct Share {
    ran: usize,
    all: usize,
}

impl FromIterator<u64> for Share {
    fn from_iter<I: IntoIterator<Item = u64>>(counts: I) -> Share {
        let add = |share: Share, count| Share { ran: share.ran + usize::from(count > 0), all: share.all + 1 };
        counts.into_iter().fold(Share { ran: 0, all: 0 }, add)
    }
}

impl Share {
    /// Rounded down, so that only all of them are 100%.
    fn percent(&self) -> String {
        let tenths = (self.ran * 1000).checked_div(self.all);
        tenths.map_or_else(|| "-".into(), |tenths| format!("{}.{}%", tenths / 10, tenths % 10))
    }

    fn cell(&self) -> String {
        format!("{:>11} {:>6}", format!("{}/{}", self.ran, self.all), self.percent())
    }
}

fn line_counts(file: &FileCoverage) -> impl Iterator<Item = u64> {
    file.lines.iter().map(|(_, runs)| *runs)
}

fn branch_counts(file: &FileCoverage) -> impl Iterator<Item = u64> {
    file.tests.iter().flat_map(|(_, outcomes)| *outcomes)
}

fn table(files: &[(String, FileCoverage)]) -> String {
    const HEADING: &str = "Template";
    let width = files.iter().map(|(name, _)| visible(name).chars().count()).fold(HEADING.len(), usize::max);
    let row = |name: &str, lines: &str, branches: &str, missed: &str| {
        format!("{}\n", format!("{name:width$} {lines:>18} {branches:>18}  {missed}").trim_end())
    };

    let mut text = row(HEADING, "Lines", "Branches", "Never ran");
    for (name, file) in files {
        let lines: Share = line_counts(file).collect();
        let branches: Share = branch_counts(file).collect();
        text += &row(&visible(name), &lines.cell(), &branches.cell(), &lines_that_never_ran(file));
    }

    let lines: Share = files.iter().flat_map(|(_, file)| line_counts(file)).collect();
    let branches: Share = files.iter().flat_map(|(_, file)| branch_counts(file)).collect();
    text + &row("Total", &lines.cell(), &branches.cell(), "")
}

/// `4, 9-12`
fn lines_that_never_ran(file: &FileCoverage) -> String {
    let stretches = file.lines.chunk_by(|(_, a), (_, b)| (*a == 0) == (*b == 0));
    let shown = |stretch: &[(usize, u64)]| match stretch {
        [(line, 0)] => Some(line.to_string()),
        [(first, 0), .., (last, _)] => Some(format!("{first}-{last}")),
        _ => None,
    };
    let mut missed: Vec<String> = stretches.filter_map(shown).collect();
    if missed.len() > MOST_STRETCHES_SHOWN {
        missed.truncate(MOST_STRETCHES_SHOWN);
        missed.push("…".into());
    }
    missed.join(", ")
}

/// Each test is one block of two branches: it held, or it did not. A dash says that it was never reached.
fn lcov_record(name: &str, file: &FileCoverage) -> String {
    let mut text = format!("TN:\nSF:{}\n", visible(name));
    for (block, (line, outcomes)) in file.tests.iter().enumerate() {
        for (branch, count) in outcomes.iter().enumerate() {
            let taken = if *outcomes == [0, 0] { "-".into() } else { count.to_string() };
            text += &format!("BRDA:{line},{block},{branch},{taken}\n");
        }
    }
    let branches: Share = branch_counts(file).collect();
    text += &format!("BRF:{}\nBRH:{}\n", branches.all, branches.ran);

    text.extend(file.lines.iter().map(|(line, runs)| format!("DA:{line},{runs}\n")));
    let lines: Share = line_counts(file).collect();
    text + &format!("LF:{}\nLH:{}\nend_of_record\n", lines.all, lines.ran)
}
