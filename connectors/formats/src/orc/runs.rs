//! ORC's run-length encodings of bytes and of integers, in the first version, which every reader takes.

use crate::varint;

const SHORTEST_RUN: usize = 3;
const LONGEST_RUN: usize = 130;
const MOST_LITERALS: usize = 128;

pub fn bytes(values: &[u8], out: &mut Vec<u8>) {
    let repeats = |rest: &[u8]| rest.iter().take_while(|byte| **byte == rest[0]).count();
    encode(values, repeats, |run, out| out.push(run[0]), |byte, out| out.push(byte), out);
}

/// The first value is the highest bit of its byte. A new run begins at the byte of each value in `starts`, and the
/// result says where.
pub fn booleans(values: &[bool], starts: &[usize], out: &mut Vec<u8>) -> Vec<usize> {
    let byte = |bits: &[bool]| bits.iter().zip((0..8).rev()).fold(0, |byte, (bit, at)| byte | u8::from(*bit) << at);
    let packed: Vec<u8> = values.chunks(8).map(byte).collect();
    let ends = starts.iter().skip(1).map(|next| next / 8).chain([packed.len()]);
    let encode = |(start, end): (&usize, usize)| {
        let offset = out.len();
        bytes(&packed[start / 8..end], out);
        offset
    };
    starts.iter().zip(ends).map(encode).collect()
}

pub fn integers(values: &[i64], is_signed: bool, out: &mut Vec<u8>) {
    let write =
        |value: i64, out: &mut Vec<u8>| varint(if is_signed { zigzag(value.into()) } else { value as u128 }, out);
    let step = |pair: &[i64]| pair.get(1)?.checked_sub(pair[0]).and_then(|step| i8::try_from(step).ok());
    let steps_evenly = |rest: &[i64]| match step(rest) {
        first @ Some(_) => 1 + rest.windows(2).take_while(|pair| step(pair) == first).count(),
        None => 1,
    };
    let write_run = |run: &[i64], out: &mut Vec<u8>| {
        out.push((run[1] - run[0]) as u8);
        write(run[0], out);
    };
    encode(values, steps_evenly, write_run, write, out);
}

#[inline]
pub fn zigzag(value: i128) -> u128 {
    (value << 1 ^ value >> 127) as u128
}

/// `run_length` says how many of the first values make a run.
#[inline(always)]
fn encode<T: Copy>(
    values: &[T],
    run_length: impl Fn(&[T]) -> usize,
    write_run: impl Fn(&[T], &mut Vec<u8>),
    write: impl Fn(T, &mut Vec<u8>),
    out: &mut Vec<u8>,
) {
    let write_literals = |literals: &[T], out: &mut Vec<u8>| {
        for literals in literals.chunks(MOST_LITERALS) {
            out.push((literals.len() as u8).wrapping_neg());
            literals.iter().for_each(|value| write(*value, out));
        }
    };
    let (mut written, mut at) = (0, 0);
    while at < values.len() {
        let length = run_length(&values[at..values.len().min(at + LONGEST_RUN)]);
        if length < SHORTEST_RUN {
            at += 1;
            continue;
        }
        write_literals(&values[written..at], out);
        out.push((length - SHORTEST_RUN) as u8);
        write_run(&values[at..at + length], out);
        at += length;
        written = at;
    }
    write_literals(&values[written..], out);
}
