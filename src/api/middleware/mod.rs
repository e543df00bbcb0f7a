//! What happens to every request, before and after its handler.

mod authenticate;
mod disconnect;
mod observe;

pub use authenticate::authenticate;
pub use disconnect::finish_on_disconnect;
pub use observe::observe;
