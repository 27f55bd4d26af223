//! The problems that several modules report.

use std::{fmt::Display, io, path::Path};

use provost_core::{ErrorCode, Problem, one_line};

const MAX_QUOTED_CHARS: usize = 200;

pub(crate) fn corrupt(what: impl Into<String>) -> Problem {
    Problem::new(ErrorCode::BadImage, what, "build, push or save the image again")
}

pub(crate) fn too_large(what: impl Into<String>) -> Problem {
    Problem::new(ErrorCode::ImageTooLarge, what, "use a smaller image")
}

pub(crate) fn outside_root(path: &Path) -> Problem {
    let message = format!("`{}` leads outside the image's root", quoted(path.display()));
    Problem::new(
        ErrorCode::UnsafeImage,
        message,
        "do not use this image; no ordinary build makes such an entry",
    )
}

pub(crate) fn halted() -> Problem {
    Problem::new(ErrorCode::Interrupted, "stopped before the image was ready", "")
}

/// Puts what was being read before a problem's message.
pub(crate) fn within(context: impl Display, problem: Problem) -> Problem {
    Problem { message: format!("{context}: {}", problem.message), ..problem }
}

/// Text from an image or a server, made short and safe for a terminal.
pub(crate) fn quoted(text: impl Display) -> String {
    one_line(&text.to_string().replace(char::is_control, " "), MAX_QUOTED_CHARS)
}

/// Sorts an error from reading an image into the cache: a reader's own problem, this machine's fault, or the image's.
pub(crate) fn from_io(error: io::Error) -> Problem {
    use io::ErrorKind::{InvalidFilename, NotADirectory, QuotaExceeded, StorageFull};
    let error = match error.downcast::<Problem>() {
        Ok(problem) => return problem,
        Err(error) => error,
    };
    match error.kind() {
        StorageFull | QuotaExceeded => {
            Problem::new(ErrorCode::DiskFull, "the disk has no room for the image", "free some space")
        }
        kind if error.raw_os_error().is_none() || matches!(kind, InvalidFilename | NotADirectory) => {
            corrupt(format!("it is corrupt: {}", quoted(error)))
        }
        _ => Problem::new(
            ErrorCode::FileError,
            format!("cannot store the image: {error}"),
            "check the permissions of the cache's folder",
        ),
    }
}
