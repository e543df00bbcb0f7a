mod evict;
mod force;
mod hand_back;
mod replace_first;
mod shorten;
