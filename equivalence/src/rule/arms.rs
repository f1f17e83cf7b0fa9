//! The arms of the A0 side: the ways of each `if` and of each `? :`.

use super::expr::{Expr, Kind};
use super::shape::Shape;
use super::template::{Item, Piece, Template};
use super::value::Value;
use super::{Result, Rule};
use std::collections::BTreeSet;

/// An arm, by where its text starts and ends in the rule file.
pub type Arms = BTreeSet<(usize, usize)>;

fn first(template: &Template) -> Option<(usize, usize)> {
    template.lines().first().map(|span| (span.start, span.end))
}

/// Adds the arms that are taken in `scope`, or without one all of them.
fn of_expr(expr: &Expr, scope: Option<&[Value]>, arms: &mut Arms) -> Result<()> {
    let (Kind::Choice, [condition, ways @ ..]) = (&expr.kind, &expr.parts[..]) else {
        // The second operand of `&&` or `||` may be one that fails where it is not needed.
        expr.parts.iter().for_each(|part| _ = of_expr(part, scope, arms));
        return Ok(());
    };
    let holds = scope.map(|scope| condition.holds(scope)).transpose()?;
    for (way, _) in
        ways.iter().zip([true, false]).filter(|it| holds.is_none_or(|holds| holds == it.1))
    {
        arms.insert((way.span.start, way.span.end));
        of_expr(way, scope, arms)?;
    }
    Ok(())
}

fn of_template(template: &Template, scope: &mut Option<Vec<Value>>, arms: &mut Arms) -> Result<()> {
    for item in &template.0 {
        match item {
            Item::Line(line) => line.pieces.iter().try_for_each(|piece| match piece {
                Piece::Expr(expr) => of_expr(expr, scope.as_deref(), arms),
                Piece::Text(_) => Ok(()),
            })?,
            Item::If(condition, yes, no) => {
                let holds = scope.as_deref().map(|scope| condition.holds(scope)).transpose()?;
                for (way, _) in [(yes, true), (no, false)]
                    .into_iter()
                    .filter(|it| holds.is_none_or(|holds| holds == it.1))
                {
                    arms.extend(first(way));
                    of_template(way, scope, arms)?;
                }
            }
            Item::For(from, to, body) => {
                let range = match scope.as_deref() {
                    Some(scope) => from.number(scope)?..to.number(scope)?,
                    None => 0..1,
                };
                for number in range {
                    scope.iter_mut().for_each(|scope| scope.push(Value::Number(number)));
                    of_template(body, scope, arms)?;
                    scope.iter_mut().for_each(|scope| _ = scope.pop());
                }
            }
        }
    }
    Ok(())
}

impl Rule {
    pub(super) fn arms(&self) -> Arms {
        let mut arms = Arms::new();
        // Nothing is evaluated, so nothing fails.
        let _ = of_template(&self.a0, &mut None, &mut arms);
        arms
    }
}

impl Shape<'_> {
    /// The arms that it takes.
    pub(super) fn arms(&self) -> Result<Arms> {
        // That bounds the loops.
        self.expand(&self.rule.a0, self.rule.vgprs)?;
        let mut arms = Arms::new();
        of_template(&self.rule.a0, &mut Some(self.values.clone()), &mut arms)?;
        Ok(arms)
    }
}
