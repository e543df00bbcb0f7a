//! Two installations on one cluster.

use ebbtide::store::Postgres;
use ebbtide_sandbox::{Database, shared};

#[tokio::test]
async fn an_installation_is_its_database_wherever_that_is_restored() {
    let id = async |database: &Database| Postgres::connect(&database.url()).await.unwrap().installation();
    let [first, second, restored] = [(); 3].map(|()| shared::postgres().create_database().unwrap());
    let own = id(&first).await;
    assert_eq!(id(&first).await, own);
    assert_ne!(id(&second).await, own);

    for setting in ["TimeZone = 'Asia/Kathmandu'", "DateStyle = 'SQL, DMY'"] {
        restored.query(&format!("ALTER DATABASE {} SET {setting}", restored.name)).unwrap();
    }
    first.restore_into(&restored).unwrap();
    assert_eq!(id(&restored).await, own);
}
