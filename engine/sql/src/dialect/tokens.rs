//! Parentheses for the operators that bind tightest in MySQL, and loosest in the parser.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

/// Encloses each `column->'path'` and `BINARY operand`.
pub fn bind_tightly(mut tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let places: Vec<usize> =
        (0..tokens.len()).filter(|index| !matches!(tokens[*index].token, Token::Whitespace(_))).collect();
    let at = |index: usize| places.get(index).map_or(&Token::EOF, |place| &tokens[*place].token);
    let mut parentheses = Vec::new();
    for index in 1..places.len().saturating_sub(1) {
        let (mut first, mut last) = (index, index + 1);
        match (at(index), at(last)) {
            (Token::Arrow | Token::LongArrow, _) if matches!(at(index - 1), Token::Word(_)) => {
                first -= 1;
                while first >= 2 && *at(first - 1) == Token::Period {
                    first -= 2;
                }
            }
            (Token::Word(word), Token::Word(_) | Token::SingleQuotedString(_)) if word.keyword == Keyword::BINARY => {
                while *at(last + 1) == Token::Period && last + 2 < places.len() {
                    last += 2;
                }
                if *at(last + 1) == Token::LParen {
                    continue;
                }
            }
            _ => continue,
        }
        parentheses.extend([(places[first], Token::LParen), (places[last] + 1, Token::RParen)]);
    }
    parentheses.sort_by_key(|(place, _)| *place);
    for (place, token) in parentheses.into_iter().rev() {
        tokens.insert(place, TokenWithSpan::wrap(token));
    }
    tokens
}
