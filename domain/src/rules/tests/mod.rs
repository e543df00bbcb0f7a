mod classes;
mod empty_cluster;
mod obstacles;
mod own_database;
mod placement;
mod validation;
mod workers;
