//! Looks a model up in the table that `scripts/prices.py` generates.

use provost_core::{Money, Price};

use crate::provider::Provider;

/// Searched as text: one look-up a run does not repay building an index.
const TABLE: &str = include_str!("../data/prices.tsv");

#[derive(Clone, Copy)]
pub(crate) struct Listing {
    pub price: Price,
    pub context_tokens: Option<u64>,
}

/// A model on its provider's own server, where a dated snapshot costs what its family does.
pub(crate) fn at_provider(provider: Provider, name: &str) -> Option<Listing> {
    let name = name.strip_prefix("models/").unwrap_or(name);
    row(provider, name).or_else(|| row(provider, family(name)?))
}

/// A model on some other server, where a similar name may be a different model.
pub(crate) fn exact(name: &str) -> Option<Listing> {
    Provider::ALL.into_iter().find_map(|provider| row(provider, name))
}

fn row(provider: Provider, name: &str) -> Option<Listing> {
    let (_, rest) = TABLE.split_once(&format!("\n{}\t{name}\t", provider.profile().name))?;
    let mut cells = rest.lines().next()?.split('\t').map(|cell| cell.parse().ok());
    let mut rate = || cells.next()?.map(Money);
    let price = Price { input: rate()?, cache_read: rate()?, cache_write: rate()?, output: rate()? };
    Some(Listing { price, context_tokens: cells.next()? })
}

/// The name without its date or `-latest`.
fn family(name: &str) -> Option<&str> {
    ["-latest", "-########", "-####-##-##"].into_iter().find_map(|shape| {
        let (family, end) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        let fits = |(want, got): (u8, u8)| if want == b'#' { got.is_ascii_digit() } else { want == got };
        shape.bytes().zip(end.bytes()).all(fits).then_some(family)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_of_the_table_can_be_read() {
        let rows: Vec<_> = TABLE.lines().filter(|line| !line.starts_with('#')).collect();
        assert!(rows.len() > 500);
        for line in rows {
            let cells: Vec<_> = line.split('\t').collect();
            let listing = row(Provider::named(cells[0]).expect(line), cells[1]).expect(line);
            assert_eq!(listing.price.output.0.to_string(), cells[5], "{line}");
            assert_eq!(listing.context_tokens.is_none(), cells[6] == "-", "{line}");
        }
    }
}
