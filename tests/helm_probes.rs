//! `pattern template` against the recorded output of the real Helm. `helm_probes/README.md` describes the files.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::process::Command;
use std::{env, fs};

use bstr::ByteSlice;

use crate::sandbox::{Run, Sandbox, command, project, run};

const HEADER: &str = "\n======== ";
const REFUSED: &[u8] = b"(refused)\n";

/// Helm's major version, and the release that is recorded.
type Helm = (&'static str, &'static str);
const HELM_4: Helm = ("4", "v4.2.0");
const HELM_3: Helm = ("3", "v3.19.0");

#[derive(Default)]
struct Probe {
    name: String,
    helms: Vec<Helm>,
    arguments: Vec<String>,
    refusal: Option<String>,
    files: BTreeMap<String, Vec<u8>>,
}

fn default_chart(folder: &str) -> String {
    let name = folder.rsplit('/').find(|name| !name.is_empty()).unwrap_or("probe");
    format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n")
}

fn unescape(text: &[u8]) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((&first, after)) = rest.split_first() {
        let byte;
        (byte, rest) = match rest {
            [b'\\', b'x', tail @ ..] => (u8::from_str_radix(tail[..2].to_str().unwrap(), 16).unwrap(), &tail[2..]),
            [b'\\', letter, tail @ ..] => {
                b"nrt\\".find_byte(*letter).map_or((first, after), |at| (b"\n\r\t\\"[at], tail))
            }
            _ => (first, after),
        };
        bytes.push(byte);
    }
    bytes
}

fn file_bytes(path: &str, options: &[&str], body: &str) -> Vec<u8> {
    let mut text = body.trim_end_matches('\n').to_owned();
    let mut options = options.to_vec();
    let mut take = |wanted: &str| options.extract_if(.., |option| *option == wanted).count() > 0;
    if !take("no-eol") && !text.is_empty() {
        text.push('\n');
    }
    if take("more") {
        text.insert_str(0, &default_chart(path.trim_end_matches("Chart.yaml")));
    }
    if take("crlf") {
        text = text.replace('\n', "\r\n");
    }
    if take("bom") {
        text.insert(0, '\u{feff}');
    }
    match options[..] {
        [] => text.into(),
        ["escapes"] => unescape(text.as_bytes()),
        ["utf-16-le"] => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ["utf-16-be"] => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => panic!("{path} has the options {options:?}"),
    }
}

/// Each result is labelled with the start of its expression.
fn template_line(mark: &str, part: &str) -> String {
    let label = part.chars().take(90).collect::<String>().replace("{{", "{ {").replace("{{", "{ {");
    match mark {
        "!" => format!("    {{{{- {part} }}}}\n"),
        "?" => format!("    {label} => {{{{ {part} }}}}\n"),
        ":" => format!("    {label} => {{{{ $shown := {part} }}}}{{{{ typeOf $shown }}}} {{{{ $shown }}}}\n"),
        "|" => format!("    {label} => {{{{ {part} | nindent 6 }}}}\n"),
        _ => panic!("a probe's line cannot start with {mark:?}"),
    }
}

impl Probe {
    fn parse(text: &str) -> Probe {
        let mut sections = text.split("\n@@ ");
        let mut lines = sections.next().unwrap().split('\n');
        let (name, helms) = match lines.next().unwrap().split(' ').collect::<Vec<_>>()[..] {
            [name] => (name, vec![HELM_4]),
            [name, "helm3"] => (name, vec![HELM_3]),
            [name, "both"] => (name, vec![HELM_4, HELM_3]),
            ref title => panic!("cannot read the title {title:?}"),
        };
        let mut probe = Probe { name: name.into(), helms, ..Probe::default() };
        let mut template = String::new();
        for line in lines {
            match line.split_once(' ').unwrap_or((line, "")) {
                ("" | "#", _) => {}
                ("args:", words) => probe.arguments.extend(shlex::split(words).unwrap()),
                ("refuses:", words) => probe.refusal = Some(words.into()),
                (">", text) => template += &format!("    > {text}\n"),
                (mark, parts) => template.extend(parts.split(" ;; ").map(|part| template_line(mark, part))),
            }
        }
        if !template.is_empty() {
            let head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: probe\ndata:\n  out: |\n    begin\n";
            probe.files.insert("templates/t.yaml".into(), format!("{head}{template}    end\n").into());
        }
        for section in sections {
            let (header, body) = section.split_once('\n').unwrap_or((section, ""));
            let words: Vec<&str> = header.split_whitespace().collect();
            probe.files.insert(words[0].into(), file_bytes(words[0], &words[1..], body));
        }
        let mut charts = vec![String::new()];
        for path in probe.files.keys() {
            let mut rest = &path[..];
            while let Some((_, inside)) = rest.strip_prefix("charts/").and_then(|named| named.split_once('/')) {
                charts.push(path[..path.len() - inside.len()].into());
                rest = inside;
            }
        }
        for folder in charts {
            probe.files.entry(format!("{folder}Chart.yaml")).or_insert_with(|| default_chart(&folder).into());
        }
        probe
    }

    fn lay_out(&self) -> Sandbox {
        let sandbox = Sandbox::new();
        self.files.iter().for_each(|(path, bytes)| sandbox.write(&format!("probe/{path}"), bytes));
        sandbox
    }

    fn title(&self, helm: Helm) -> String {
        format!("{}, Helm {}", self.name, helm.1)
    }
}

fn real_helm(helm: Helm) -> Option<OsString> {
    env::var_os(format!("RECORD_HELM_{}", helm.0))
}

fn record(probes: &[Probe]) -> Vec<u8> {
    for helm in [HELM_4, HELM_3] {
        let version = run(&mut Command::new(real_helm(helm).unwrap()), ["version", "--short"]).output();
        assert!(version.starts_with(helm.1), "recording needs Helm {}, not {version}", helm.1);
    }
    let mut recording = b"Written by ../record from the output of the real Helm.\n".to_vec();
    for probe in probes {
        let sandbox = probe.lay_out();
        for &helm in &probe.helms {
            let [first, second] = [(); 2].map(|()| {
                let mut command = Command::new(real_helm(helm).unwrap());
                command.current_dir(sandbox.path()).env_clear().env("HOME", sandbox.path()).env("TZ", "UTC");
                run(command.args(["template", "demo", "./probe"]), &probe.arguments)
            });
            let title = probe.title(helm);
            assert_eq!(first.code == Some(0), probe.refusal.is_none(), "{title}: {}", first.stderr);
            assert_eq!(first.stdout.as_bstr(), second.stdout.as_bstr(), "{title} changes from run to run");
            recording.extend(format!("{HEADER}{title}\n").bytes());
            recording.extend(if probe.refusal.is_some() { REFUSED } else { &first.stdout });
        }
    }
    recording
}

fn difference(probe: &Probe, expected: &[u8], got: &Run) -> Option<String> {
    if let Some(words) = &probe.refusal {
        let is_clean = matches!(got.code, Some(1 | 2)) && got.stdout.is_empty() && got.stderr.contains(words);
        let report = || format!("expected a refusal with {words:?}; exit {:?}: {}", got.code, got.stderr);
        return (!is_clean || expected != REFUSED).then(report);
    }
    if got.code != Some(0) {
        return Some(got.stderr.clone());
    }
    let lines = |text| <[u8]>::lines_with_terminator(text).chain([&b""[..]]).map(ByteSlice::as_bstr);
    let (helm, ours) = lines(expected).zip(lines(&got.stdout)).find(|(helm, ours)| helm != ours)?;
    Some(format!("Helm: {helm:?}\nours: {ours:?}"))
}

fn check(family: &str) {
    let text = fs::read_to_string(project(&format!("tests/helm_probes/{family}.txt"))).unwrap();
    let probes: Vec<Probe> = text.split("\n=== ").skip(1).map(Probe::parse).collect();
    let recording = project(&format!("tests/helm_probes/recorded/{family}.txt"));
    if real_helm(HELM_4).is_some() {
        fs::write(&recording, record(&probes)).unwrap();
    }
    let recording = fs::read(recording).unwrap();
    let mut recorded = recording.split_str(HEADER).skip(1).map(|entry| entry.split_once_str("\n").unwrap());
    let mut failures = Vec::new();
    for probe in &probes {
        let sandbox = probe.lay_out();
        for &helm in &probe.helms {
            let title = probe.title(helm);
            let entry = recorded.next().filter(|entry| entry.0 == title.as_bytes());
            let (_, expected) =
                entry.unwrap_or_else(|| panic!("{title} is not recorded: run tests/helm_probes/record"));
            let mut command = command(sandbox.path());
            command.args(["template", "demo", "./probe", "--helm-version", helm.0]).env("PATTERN_OFFLINE", "1");
            let got = run(&mut command, &probe.arguments);
            failures.extend(difference(probe, expected, &got).map(|report| format!("{title}\n{report}\n")));

            // An observer runs the other version of the evaluator.
            if helm == probe.helms[0] {
                let traced = run(&mut command, ["--trace", "trace.json"]);
                failures
                    .extend(difference(probe, expected, &traced).map(|report| format!("{title}, traced\n{report}\n")));
            }
        }
    }
    assert!(recorded.next().is_none(), "a recorded probe is gone: run tests/helm_probes/record");
    assert!(failures.is_empty(), "{} differ from Helm:\n\n{}", failures.len(), failures.join("\n"));
}

macro_rules! families {
    ($($family:ident),*) => {
        $(#[test]
        fn $family() {
            check(stringify!($family));
        })*

        #[test]
        fn every_file_of_probes_has_a_test() {
            for entry in fs::read_dir(project("tests/helm_probes")).unwrap() {
                let name = entry.unwrap().file_name().into_string().unwrap();
                assert!(name.strip_suffix(".txt").is_none_or(|family| [$(stringify!($family)),*].contains(&family)), "{name}");
            }
        }
    };
}

families!(
    encode, flags, formats, functions, objects, patterns, print, refusals, reports, set, subcharts, syntax, values
);
