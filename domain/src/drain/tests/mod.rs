mod commands;
mod history;
