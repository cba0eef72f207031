//! The `mcpreel record … --` before a server's command.

/// As `wrap` writes it, or as a person would.
#[derive(Debug, Default, PartialEq)]
pub struct Wrapper {
    /// How many words it takes up.
    pub length: usize,
    pub name: Option<String>,
    pub store: Option<String>,
    /// `wrap` writes `--name=NAME` as one word where it had to add `args`, so that `unwrap` knows to remove it.
    pub has_added_args: bool,
}

impl Wrapper {
    pub fn read(words: &[String]) -> Option<Self> {
        let is_ours = |word: &String| {
            let file = word.rsplit(['/', '\\']).next().unwrap_or_default().to_lowercase();
            file.split(['.', '@']).next() == Some("mcpreel")
        };
        // It may follow a package runner, as in `cmd /c npx -y mcpreel`.
        let is_runner = |word: &String| {
            word.starts_with(['-', '/']) && word.len() <= 5
                || ["npx", "uvx", "bunx", "cmd"].iter().any(|runner| word.ends_with(runner))
        };
        let mut at = words.iter().position(|word| !is_runner(word)).filter(|program| is_ours(&words[*program]))? + 1;
        let (mut wrapper, mut records) = (Self::default(), false);
        while let Some(word) = words.get(at) {
            let (flag, attached) =
                word.split_once('=').map_or((word.as_str(), None), |(flag, value)| (flag, Some(value)));
            let value = attached.map(str::to_owned).or_else(|| words.get(at + 1).cloned());
            at += 1;
            match flag {
                "record" if !records => records = true,
                "--name" => (wrapper.name, wrapper.has_added_args) = (value, attached.is_some()),
                "--db" => wrapper.store = value,
                "--no-mask" => {}
                "--" => break,
                _ => {
                    at -= 1;
                    break;
                }
            }
            at += usize::from(attached.is_none() && ["--name", "--db"].contains(&flag));
        }
        (records && at < words.len()).then_some(Self { length: at, ..wrapper })
    }
}

#[test]
fn wrappers_are_recognised_however_they_are_written() {
    let length = |line: &str| {
        Wrapper::read(&line.split(' ').map(str::to_owned).collect::<Vec<_>>()).map(|wrapper| wrapper.length)
    };
    assert_eq!(length(r"C:\bin\mcpreel.exe record --name a --db b -- node x"), Some(7));
    assert_eq!(length("npx -y mcpreel@1 --db=b record node x"), Some(5));
    assert_eq!(
        [length("mcpreel mock a.yaml"), length("node mcpreel.js record -- x"), length("mcpreel record --")],
        [None; 3]
    );
}
