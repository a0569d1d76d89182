//! Columns that fit the page. A row can have whole lines under it, which table libraries cannot do.

use super::{DIM, Line, Page};

const GAP: usize = 2;
const MIN_COLUMN: usize = 7;

pub type Row = Vec<Line>;

pub struct Table {
    header: Row,
    widths: Vec<usize>,
}

impl Table {
    /// Only the `flexible` columns are narrowed, the widest first, to fit `width`.
    pub fn new<T: AsRef<str>>(
        header: &[T],
        rows: &[Row],
        width: usize,
        flexible: impl Fn(usize) -> bool,
    ) -> Self {
        let header: Row = header
            .iter()
            .map(|name| Line::styled(DIM, name.as_ref()))
            .collect();
        let widest = |column: usize| {
            rows.iter()
                .chain([&header])
                .filter_map(|row| row.get(column))
                .map(Line::width)
                .max()
        };
        let mut widths: Vec<usize> = (0..header.len())
            .map(|column| widest(column).unwrap_or(0).min(width))
            .collect();
        let excess =
            (widths.iter().map(|width| width + GAP).sum::<usize>()).saturating_sub(width + GAP);
        for _ in 0..excess {
            let candidates = widths
                .iter_mut()
                .enumerate()
                .filter(|(column, width)| flexible(*column) && **width > MIN_COLUMN);
            candidates
                .map(|(_, width)| width)
                .max()
                .into_iter()
                .for_each(|width| *width -= 1);
        }
        Self { header, widths }
    }

    pub fn header(&self) -> Line {
        self.row(self.header.clone())
    }

    /// Padded to where a further column would start.
    pub fn row(&self, cells: Row) -> Line {
        cells
            .into_iter()
            .zip(&self.widths)
            .fold(Line::default(), |line, (cell, width)| {
                let cell = cell.fit(*width);
                let padding = (width + GAP).saturating_sub(cell.width());
                line.then(cell).then(Line::spaces(padding))
            })
    }
}

impl Page {
    pub fn table<T: AsRef<str>>(
        &mut self,
        header: &[T],
        rows: Vec<Row>,
        flexible: impl Fn(usize) -> bool,
    ) {
        let table = Table::new(header, &rows, self.width, flexible);
        self.line(table.header());
        rows.into_iter().for_each(|row| self.line(table.row(row)));
    }
}
