//! Cursors and page sizes, the same for every list.

use std::{fmt::Display, str::FromStr};

use actix_web::HttpResponse;
use serde::Serialize;

use crate::{
    store::{Slice, Window},
    wire::{InvalidField, Page},
};

const USUAL_PAGE: u32 = 100;
const LARGEST_PAGE: u32 = 1000;

pub fn window<K: FromStr>(after: Option<&str>, limit: Option<u32>) -> Result<Window<K>, InvalidField> {
    let limit = limit.unwrap_or(USUAL_PAGE);
    if !(1..=LARGEST_PAGE).contains(&limit) {
        return Err(InvalidField::new("limit", format!("must be from 1 to {LARGEST_PAGE}")));
    }
    Ok(Window { after: cursor("after", after)?, limit })
}

pub fn cursor<K: FromStr>(field: &str, text: Option<&str>) -> Result<Option<K>, InvalidField> {
    let parsed = text.filter(|text| !text.is_empty()).map(str::parse).transpose();
    parsed.map_err(|_| InvalidField::new(field, "is not a cursor of this list"))
}

pub fn page<K: Display, T: Serialize>(slice: Slice<K, T>) -> HttpResponse {
    page_of(slice, |item| item)
}

pub fn page_of<K: Display, T, Shown: Serialize>(slice: Slice<K, T>, show: impl Fn(T) -> Shown) -> HttpResponse {
    let next = slice.next().map(K::to_string);
    HttpResponse::Ok().json(Page { items: slice.items.into_iter().map(|(_, item)| show(item)).collect(), next })
}
