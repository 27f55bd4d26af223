//! Checks beyond a test runner: a running application, a real browser, a model's opinion and a person's sign-off.

mod applications;
mod enquiry_form;
mod opinions;
