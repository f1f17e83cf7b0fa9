//! Which parameters the B0 side may name, once the choices are made.

use super::Parameter;
use super::expr::{Expr, Kind};
use super::shape::Shape;
use super::template::{Item, Piece, Template};

/// For each parameter of a shape: whether B0 may name the one in question through it, and whether the
/// choices alone give its value.
struct Mentions<'s> {
    shape: &'s Shape<'s>,
    leads_there: Vec<bool>,
    is_fixed: Vec<bool>,
}

impl Mentions<'_> {
    fn is_fixed(&self, expr: &Expr) -> bool {
        match expr.kind {
            Kind::Name(index) => self.is_fixed.get(index) == Some(&true),
            _ => expr.parts.iter().all(|part| self.is_fixed(part)),
        }
    }

    /// Those of two `ways` that `condition` may take.
    fn ways<T>(&self, condition: &Expr, ways: [T; 2]) -> impl Iterator<Item = T> + use<T> {
        let holds = self.is_fixed(condition).then(|| condition.holds(&self.shape.values).ok());
        let taken = [true, false].map(|way| holds.flatten().is_none_or(|holds| holds == way));
        ways.into_iter().zip(taken).filter_map(|(way, is_taken)| is_taken.then_some(way))
    }

    fn in_expr(&self, expr: &Expr) -> bool {
        match (&expr.kind, &expr.parts[..]) {
            (&Kind::Name(index), _) => self.leads_there.get(index) == Some(&true),
            (Kind::Choice, [condition, yes, no]) => {
                self.in_expr(condition)
                    || self.ways(condition, [yes, no]).any(|it| self.in_expr(it))
            }
            (_, parts) => parts.iter().any(|part| self.in_expr(part)),
        }
    }

    fn in_template(&self, template: &Template) -> bool {
        template.0.iter().any(|item| match item {
            Item::Line(line) => {
                line.pieces.iter().any(|piece| matches!(piece, Piece::Expr(it) if self.in_expr(it)))
            }
            Item::If(condition, yes, no) => {
                self.in_expr(condition)
                    || self.ways(condition, [yes, no]).any(|it| self.in_template(it))
            }
            Item::For(from, to, body) => {
                self.in_expr(from) || self.in_expr(to) || self.in_template(body)
            }
        })
    }
}

impl Shape<'_> {
    /// Whether B0 may name the parameter `index` in some shape that has this one's choices.
    ///
    /// Example: `{PICK ? Y : X}` names Y, unless PICK is a choice that is 0 here.
    pub(super) fn may_name(&self, index: usize) -> bool {
        let mut mentions = Mentions { shape: self, leads_there: Vec::new(), is_fixed: Vec::new() };
        for (position, parameter) in self.rule.parameters.iter().enumerate() {
            let (leads_there, is_fixed) = match parameter {
                Parameter::Let(expr) => (mentions.in_expr(expr), mentions.is_fixed(expr)),
                _ => (position == index, matches!(parameter, Parameter::Choice(_))),
            };
            mentions.leads_there.push(leads_there);
            mentions.is_fixed.push(is_fixed);
        }
        mentions.in_template(&self.rule.b0)
    }
}
