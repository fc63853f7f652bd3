//! Decimal digits, eight at a time in one machine word. These are the innermost loops of text in both directions.

const ASCII_ZEROS: u64 = 0x3030_3030_3030_3030;
pub const EIGHT_DIGITS: u64 = 100_000_000;

/// The digits of a value under 10^8, zero-padded, one per byte, the first in the lowest byte.
#[inline(always)]
fn digit_bytes(value: u64) -> u64 {
    let fours = (value / 10_000) | (value % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let twos = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (twos - tens * 10) << 8
}

/// Eight ASCII digits of a value under 10^8.
#[inline(always)]
pub fn eight(value: u64) -> [u8; 8] {
    (digit_bytes(value) | ASCII_ZEROS).to_le_bytes()
}

/// Writes a value under 10^8 with at least `width` (1 to 8) digits, and returns how many. It overwrites eight bytes.
#[inline(always)]
pub fn write_short(value: u64, width: usize, out: &mut [u8]) -> usize {
    let digits = digit_bytes(value);
    let padding = (digits.trailing_zeros() as usize / 8).min(8 - width);
    out[..8].copy_from_slice(&((digits | ASCII_ZEROS) >> (padding * 8)).to_le_bytes());
    8 - padding
}

/// The value of eight ASCII digits, the first in the lowest byte.
#[inline(always)]
pub fn read_eight(word: u64) -> Option<u64> {
    let digits = word ^ ASCII_ZEROS;
    if (digits.wrapping_add(0x7676_7676_7676_7676) | digits) & 0x8080_8080_8080_8080 != 0 {
        return None;
    }
    let twos = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos * 100 + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(10_000) + (fours >> 32)) & 0xffff_ffff)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_agree_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        for value in (0..20_000).chain((0..50_000).map(|_| random.u64(..EIGHT_DIGITS))).chain([99_999_999]) {
            let padded = eight(value);
            assert_eq!(padded, format!("{value:08}").as_bytes());
            assert_eq!(read_eight(u64::from_le_bytes(padded)), Some(value));
            let mut out = [0; 8];
            let length = write_short(value, 3, &mut out);
            assert_eq!(&out[..length], format!("{value:03}").as_bytes());
        }
    }

    #[test]
    fn any_other_byte_is_refused_in_any_place() {
        for (place, byte) in (0..8).flat_map(|place| (0..=255u8).map(move |byte| (place, byte))) {
            let mut text = *b"12345678";
            text[place] = byte;
            assert_eq!(read_eight(u64::from_le_bytes(text)).is_some(), byte.is_ascii_digit());
        }
    }
}
