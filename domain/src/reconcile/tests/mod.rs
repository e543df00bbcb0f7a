mod apply;
mod endings;
mod marks;
mod races;
mod successors;
mod take_over;
mod timeouts;
mod uncordon;
