fn main() {
    // The macros of sqlx read these folders, and cargo does not know that.
    println!("cargo:rerun-if-changed=migrations");
    println!("cargo:rerun-if-changed=.sqlx");

    // The macros would connect to any DATABASE_URL in the environment or in `.env`, which may be a user's production
    // database. They read `.sqlx` instead, unless `./dev sql` turns that off to write the folder.
    println!("cargo:rerun-if-env-changed=SQLX_OFFLINE");
    println!("cargo:rerun-if-env-changed=SQLX_OFFLINE_DIR");
    let offline = std::env::var("SQLX_OFFLINE").unwrap_or_else(|_| "true".into());
    println!("cargo:rustc-env=SQLX_OFFLINE={offline}");
}
