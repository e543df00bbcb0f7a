mod apply;
mod endings;
mod marks;
mod races;
mod take_over;
mod timeouts;
