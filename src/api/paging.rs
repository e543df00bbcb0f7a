//! Cursors and page sizes, the same for every list.

use std::{fmt::Display, str::FromStr};

use actix_web::HttpResponse;
use serde::Serialize;

use crate::{
    store::Window,
    wire::{InvalidField, Page},
};

const USUAL_PAGE: u32 = 100;
const LARGEST_PAGE: u32 = 1000;

/// One item more than was asked for, which tells whether there is another page.
pub fn window<K: FromStr>(after: Option<&str>, limit: Option<u32>) -> Result<Window<K>, InvalidField> {
    let limit = limit.unwrap_or(USUAL_PAGE);
    if !(1..=LARGEST_PAGE).contains(&limit) {
        return Err(InvalidField::new("limit", format!("must be from 1 to {LARGEST_PAGE}")));
    }
    Ok(Window { after: cursor("after", after)?, limit: limit + 1 })
}

pub fn cursor<K: FromStr>(field: &str, text: Option<&str>) -> Result<Option<K>, InvalidField> {
    let parsed = text.filter(|text| !text.is_empty()).map(str::parse).transpose();
    parsed.map_err(|_| InvalidField::new(field, "is not a cursor of this list"))
}

pub fn page<K: Display, T: Serialize>(mut rows: Vec<(K, T)>, window: &Window<K>) -> HttpResponse {
    let has_more = rows.len() == window.limit as usize && rows.pop().is_some();
    let next = rows.last().filter(|_| has_more).map(|(key, _)| key.to_string());
    HttpResponse::Ok().json(Page { items: rows.into_iter().map(|(_, item)| item).collect(), next })
}
