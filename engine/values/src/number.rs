//! Numbers to and from text, with no digit lost.

use std::fmt::LowerExp;
use std::ops::Range;
use std::str::FromStr;

use super::Spelling;
use super::build::Why;
use super::digits::{self, EIGHT_DIGITS};

const NOT_A_NUMBER: Why = "is not a number";
pub const OUT_OF_RANGE: Why = "is out of the type's range";
pub const WOULD_ROUND: Why = "has more digits than the type keeps";

/// A number in text, as sign × digits × 10^exponent, where `whole` and `fraction` together are the digits.
pub struct Written<'a> {
    pub negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    /// The power of ten of the last digit.
    pub exponent: i32,
}

impl<'a> Written<'a> {
    /// Splits the text, dropping zeros at both ends of the digits.
    pub fn parse(text: &'a [u8]) -> Result<Self, Why> {
        let (negative, text) = match text {
            [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
            _ => (false, text),
        };
        let digits_of = |text: &'a [u8]| text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let (mut whole, rest) = digits_of(text);
        let (mut fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), digits_of);
        let exponent: i16 = match rest {
            _ if whole.is_empty() && fraction.is_empty() => return Err(NOT_A_NUMBER),
            [] => 0,
            [b'e' | b'E', power @ ..] => str::from_utf8(power).ok().and_then(|p| p.parse().ok()).ok_or(NOT_A_NUMBER)?,
            _ => return Err(NOT_A_NUMBER),
        };
        while let [rest @ .., b'0'] = fraction {
            fraction = rest;
        }
        let mut exponent = i32::from(exponent) - fraction.len() as i32;
        while let ([rest @ .., b'0'], []) = (whole, fraction) {
            (whole, exponent) = (rest, exponent + 1);
        }
        while let [b'0', rest @ ..] = whole {
            whole = rest;
        }
        while let ([], [b'0', rest @ ..]) = (whole, fraction) {
            fraction = rest;
        }
        let is_zero = whole.is_empty() && fraction.is_empty();
        Ok(Self { negative, whole, fraction, exponent: if is_zero { 0 } else { exponent } })
    }

    /// The significant digits; none for zero.
    pub fn digits(&self) -> impl Iterator<Item = u8> {
        self.whole.iter().chain(self.fraction).copied()
    }

    pub fn digit_count(&self) -> usize {
        self.whole.len() + self.fraction.len()
    }

    fn equals(&self, text: &str) -> bool {
        Written::parse(text.as_bytes())
            .is_ok_and(|other| other.exponent == self.exponent && other.digits().eq(self.digits()))
    }
}

/// The number times 10^scale, which must be whole.
pub fn parse_scaled(text: &[u8], scale: i8) -> Result<i128, Why> {
    let number = Written::parse(text)?;
    let shift = u32::try_from(number.exponent + i32::from(scale)).map_err(|_| WOULD_ROUND)?;
    if number.digit_count() + shift as usize > 38 && number.digit_count() > 0 {
        return Err(OUT_OF_RANGE);
    }
    let value = number.digits().fold(0, |value, digit| value * 10 + i128::from(digit - b'0')) * 10i128.pow(shift);
    Ok(if number.negative { -value } else { value })
}

/// Reads numbers as databases write them, short and with exactly their scale's decimals, with no branch per digit.
#[derive(Clone, Copy)]
pub struct ShortDecimals {
    scale: usize,
    /// A mask over the text's last 16 bytes. It covers those after the point, or all of them if there is no point.
    unmoved: u128,
}

impl ShortDecimals {
    /// Entry `n` is a mask over the last `n` of 16 bytes.
    const TAILS: [u128; 17] = {
        let (mut tails, mut length) = ([0; 17], 1);
        while length <= 16 {
            tails[length] = u128::MAX << (128 - length * 8);
            length += 1;
        }
        tails
    };

    pub fn new(scale: i8) -> Self {
        let scale = (scale as u8 as usize).min(16);
        Self { scale, unmoved: if scale == 0 { u128::MAX } else { Self::TAILS[scale] } }
    }

    /// Gives what [`parse_scaled`] would for `bytes[cell]`, or `None` if the cell needs that slower function.
    #[inline(always)]
    pub fn parse(self, bytes: &[u8], cell: Range<usize>) -> Option<i64> {
        const ZEROS: u128 = u128::from_le_bytes([b'0'; 16]);
        let window: &[u8; 16] = bytes.get(..cell.end)?.last_chunk()?;
        let negative = *bytes.get(cell.start)? == b'-';
        let length = (cell.end - cell.start).wrapping_sub(usize::from(negative));
        if length > 16 || length <= self.scale || (self.scale > 0 && window[(15 - self.scale) & 15] != b'.') {
            return None;
        }
        let word = u128::from_le_bytes(*window);
        let own = Self::TAILS[length - usize::from(self.scale > 0)];
        let word = (word & self.unmoved | (word << 8) & !self.unmoved) & own | ZEROS & !own;
        let high = if word as u64 == ZEROS as u64 { 0 } else { digits::read_eight(word as u64)? };
        let value = (high * EIGHT_DIGITS + digits::read_eight((word >> 64) as u64)?) as i64;
        Some(if negative { -value } else { value })
    }
}

pub trait Float: Copy + FromStr + LowerExp + Into<f64> + zmij::Float {
    /// Any number with this many digits survives the type.
    const SAFE_DIGITS: usize;
}

impl Float for f32 {
    const SAFE_DIGITS: usize = f32::DIGITS as usize;
}

impl Float for f64 {
    const SAFE_DIGITS: usize = f64::DIGITS as usize;
}

/// The float that the text stands for, if that float has the same digits.
pub fn parse_float<F: Float>(text: &[u8]) -> Result<F, Why> {
    let string = str::from_utf8(text).map_err(|_| NOT_A_NUMBER)?;
    let value: F = string.parse().map_err(|_| NOT_A_NUMBER)?;
    // What is left is NaN and the infinities.
    let Ok(number) = Written::parse(text) else { return Ok(value) };
    let (count, wide) = (number.digit_count(), value.into());
    if wide.is_infinite() {
        return Err(OUT_OF_RANGE);
    }
    let survives = (count <= F::SAFE_DIGITS && number.exponent > -30)
        || number.equals(zmij::Buffer::new().format(value))
        || number.equals(zmij::Buffer::new().format(wide))
        || number.equals(&format!("{value:.*e}", count.clamp(1, 1000) - 1));
    if survives { Ok(value) } else { Err(WOULD_ROUND) }
}

/// The length of the longest number: a sign, `0.` and 38 decimals.
pub const LONGEST_SPELLING: usize = 41;
/// Room for any spelled number or time, and for the bytes that its writer overwrites after it.
pub const SLOT: usize = 64;
pub type Slot = [u8; SLOT];

pub fn write_bytes(bytes: &[u8], out: &mut [u8]) -> usize {
    out[..bytes.len()].copy_from_slice(bytes);
    bytes.len()
}

/// Writes `value` / 10^scale with exactly `scale` decimals.
#[inline(always)]
pub fn write_scaled(value: i128, scale: usize, out: &mut Slot) -> usize {
    let sign = usize::from(value < 0);
    out[0] = b'-';
    let magnitude = value.unsigned_abs();
    if magnitude >= u128::from(EIGHT_DIGITS) || scale > 7 {
        return sign + write_long(magnitude, scale, &mut out[sign..]);
    }
    let count = digits::write_short(magnitude as u64, scale + 1, &mut out[sign..]);
    if scale == 0 {
        return sign + count;
    }
    let point = sign + count - scale;
    let fraction = u64::from_le_bytes(digits::eight(magnitude as u64)) >> (64 - scale * 8);
    out[point..point + 8].copy_from_slice(&(fraction << 8 | u64::from(b'.')).to_le_bytes());
    sign + count + 1
}

fn write_long(magnitude: u128, scale: usize, out: &mut [u8]) -> usize {
    let mut buffer = itoa::Buffer::new();
    let text = match u64::try_from(magnitude) {
        Ok(narrow) => buffer.format(narrow),
        Err(_) => buffer.format(magnitude),
    };
    write_plain(text.as_bytes(), text.len() as i32 - scale as i32, out)
}

/// Writes digits with the point after the first `point` of them, padding with zeros on either side.
fn write_plain(digits: &[u8], point: i32, out: &mut [u8]) -> usize {
    let zeros = point.unsigned_abs() as usize;
    if point <= 0 {
        out[..2 + zeros].fill(b'0');
        out[1] = b'.';
        return 2 + zeros + write_bytes(digits, &mut out[2 + zeros..]);
    }
    let point = point as usize;
    if point >= digits.len() {
        out[digits.len()..point].fill(b'0');
        write_bytes(digits, out);
        return point;
    }
    write_bytes(&digits[..point], out);
    out[point] = b'.';
    point + 1 + write_bytes(&digits[point..], &mut out[point + 1..])
}

/// Writes the shortest digits that read back as `value`, laid out as Java's `toString` or MySQL does.
pub fn write_float<F: Float>(value: F, spelling: Spelling, out: &mut Slot) -> usize {
    let java = spelling == Spelling::Java;
    let mut buffer = zmij::Buffer::new();
    let shortest = buffer.format(value).as_bytes();
    let wide: f64 = value.into();
    if java && (1e-3..1e7).contains(&wide.abs()) {
        return write_bytes(shortest, out);
    }
    let Ok(number) = Written::parse(shortest) else {
        return write_bytes(if wide.is_nan() { b"NaN" } else { &b"-Infinity"[usize::from(wide > 0.0)..] }, out);
    };
    let mut digits = [b'0'; 24];
    digits.iter_mut().zip(number.digits()).for_each(|(slot, digit)| *slot = digit);
    let count = number.digit_count().max(1);
    let point = count as i32 + number.exponent;
    let mut length = write_bytes(&b"-"[..usize::from(number.negative)], out);
    if !java && point > -15 && (point <= 15 || number.exponent < 0) {
        return length + write_plain(&digits[..count], point, &mut out[length..]);
    }
    length += write_plain(&digits[..if java { count.max(2) } else { count }], 1, &mut out[length..]);
    if wide != 0.0 {
        length += write_bytes(if java { b"E" } else { b"e" }, &mut out[length..]);
        length += write_bytes(itoa::Buffer::new().format(point - 1).as_bytes(), &mut out[length..]);
    }
    length
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelled(write: impl FnOnce(&mut Slot) -> usize) -> String {
        let mut out = [0; SLOT];
        let length = write(&mut out);
        String::from_utf8(out[..length].to_vec()).unwrap()
    }

    #[test]
    fn decimals_of_every_size_and_scale_round_trip() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..50_000 {
            let limit = 10i128.pow(random.u32(0..=38));
            let (value, scale) = (random.i128(1 - limit..limit), *random.choice(&[0, 1, 2, 7, 8, 15, 30, 38]).unwrap());
            let padded = format!("{:01$}", value.abs(), scale + 1);
            let (whole, fraction) = padded.split_at(padded.len() - scale);
            let expected = format!("{}{whole}.{fraction}", if value < 0 { "-" } else { "" });
            let text = spelled(|out| write_scaled(value, scale, out));
            assert_eq!(text, expected.trim_end_matches('.'));
            let line = format!("9.99999999999999{text}");
            let short = ShortDecimals::new(scale as i8).parse(line.as_bytes(), 16..line.len());
            assert_eq!(short.map(i128::from), (text.trim_start_matches('-').len() <= 16).then_some(value), "{text}");
            assert_eq!(parse_scaled(text.as_bytes(), scale as i8), Ok(value));
        }
    }

    #[test]
    fn the_short_path_agrees_with_the_general_one_on_noise() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..100_000 {
            let line: Vec<u8> = (0..random.usize(16..24)).map(|_| *random.choice(b"00129.-+e ").unwrap()).collect();
            let scale = random.i8(0..3);
            let short = ShortDecimals::new(scale).parse(&line, 16..line.len());
            assert!(short.is_none_or(|value| parse_scaled(&line[16..], scale) == Ok(value.into())));
        }
    }

    #[test]
    fn a_decimal_is_never_rounded() {
        assert_eq!(parse_scaled(b"1.230", 2), Ok(123));
        assert_eq!(parse_scaled(b"1.5E3", 0), Ok(1500));
        assert_eq!(parse_scaled(b"1.235", 2), Err(WOULD_ROUND));
        assert_eq!(parse_scaled(b"1e38", 0), Err(OUT_OF_RANGE));
        assert_eq!(parse_scaled(b"1,5", 1), Err(NOT_A_NUMBER));
    }

    #[test]
    fn floats_are_laid_out_as_java_and_mysql_do() {
        for (value, java, mysql) in [
            (0.0, "0.0", "0"),
            (-0.0, "-0.0", "-0"),
            (100.0, "100.0", "100"),
            (0.001, "0.001", "0.001"),
            (0.000999, "9.99E-4", "0.000999"),
            (1e7, "1.0E7", "10000000"),
            (-123456789.125, "-1.23456789125E8", "-123456789.125"),
            (1e15, "1.0E15", "1e15"),
            (1.5e-16, "1.5E-16", "1.5e-16"),
            (f64::MAX, "1.7976931348623157E308", "1.7976931348623157e308"),
        ] {
            assert_eq!(spelled(|out| write_float(value, Spelling::Java, out)), java);
            assert_eq!(spelled(|out| write_float(value, Spelling::MySql, out)), mysql);
        }
    }

    #[test]
    fn every_float_reads_back_bit_for_bit() {
        let mut random = fastrand::Rng::with_seed(4);
        for spelling in [Spelling::Java, Spelling::MySql].repeat(10_000) {
            let (wide, narrow) = (f64::from_bits(random.u64(..0x7ff << 52)), f32::from_bits(random.u32(..0xff << 23)));
            assert_eq!(parse_float(spelled(|out| write_float(wide, spelling, out)).as_bytes()), Ok(wide));
            assert_eq!(parse_float(spelled(|out| write_float(narrow, spelling, out)).as_bytes()), Ok(narrow));
        }
    }

    #[test]
    fn a_float_takes_only_digits_that_survive() {
        assert_eq!(parse_float::<f64>(b"0.10000000000000001"), Ok(0.1));
        assert_eq!(parse_float::<f32>(b"0.10000000149011612"), Ok(0.1));
        assert_eq!(parse_float::<f64>(b"12345678901234567.89"), Err(WOULD_ROUND));
        assert_eq!(parse_float::<f32>(b"16777217"), Err(WOULD_ROUND));
        assert_eq!(parse_float::<f32>(b"1e-60"), Err(WOULD_ROUND));
        assert_eq!(parse_float::<f32>(b"1e39"), Err(OUT_OF_RANGE));
    }
}
