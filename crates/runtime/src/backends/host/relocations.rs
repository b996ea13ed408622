//! What the loader must know of each architecture: how to patch an address into code, as its ELF
//! supplement defines it, and how to jump far away.

use object::Architecture;
use object::elf::{self, RelocationType};

const IS_ARM: bool = cfg!(target_arch = "aarch64");

pub(super) const ARCHITECTURE: Architecture =
    if IS_ARM { Architecture::Aarch64 } else { Architecture::X86_64 };
pub(super) const STUB_BYTES: usize = 16;

/// Code that jumps to `address`, which is stored in its second half.
pub(super) fn stub(address: usize) -> [u8; STUB_BYTES] {
    // `ldr x16, .+8` and `br x16`; or `jmp [rip + 2]` and `ud2`.
    let jump: u64 = if IS_ARM { 0xd61f_0200_5800_0050 } else { 0x0b0f_0000_0002_25ff };
    (u128::from(jump) | (address as u128) << 64).to_le_bytes()
}

/// Makes the bytes that start `field`, at address `place`, refer to address `target`.
/// `None` if the kind is unknown, or the value does not fit.
pub(super) fn apply(kind: RelocationType, field: &mut [u8], place: i64, target: i64) -> Option<()> {
    if IS_ARM { arm(kind, field, place, target) } else { x86(kind, field, place, target) }
}

fn put<const BYTES: usize>(field: &mut [u8], value: [u8; BYTES]) -> Option<()> {
    field.first_chunk_mut().map(|bytes| *bytes = value)
}

fn x86(kind: RelocationType, field: &mut [u8], place: i64, target: i64) -> Option<()> {
    match kind {
        elf::R_X86_64_64 => put(field, target.to_le_bytes()),
        elf::R_X86_64_PC64 => put(field, (target - place).to_le_bytes()),
        elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => {
            put(field, i32::try_from(target - place).ok()?.to_le_bytes())
        }
        _ => None,
    }
}

fn arm(kind: RelocationType, field: &mut [u8], place: i64, target: i64) -> Option<()> {
    let distance = target - place;
    let signed = |value: i64, bits: u32| {
        (-1..=0).contains(&(value >> (bits - 1))).then_some(value as u32 & ((1 << bits) - 1))
    };
    // `adr` and `adrp` keep the lowest two bits apart from the others.
    let split = |value| signed(value, 21).map(|bits| (bits & 3) << 29 | bits >> 2 << 5);
    // A load or store counts its offset into the page in units of its size.
    let in_page = |shift: u32| (target as u32 & 0xfff) >> shift << 10;
    let operand = match kind {
        elf::R_AARCH64_ABS64 => return put(field, target.to_le_bytes()),
        elf::R_AARCH64_PREL64 => return put(field, distance.to_le_bytes()),
        elf::R_AARCH64_PREL32 => return put(field, i32::try_from(distance).ok()?.to_le_bytes()),
        elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => signed(distance >> 2, 26)?,
        elf::R_AARCH64_CONDBR19 | elf::R_AARCH64_LD_PREL_LO19 => signed(distance >> 2, 19)? << 5,
        elf::R_AARCH64_ADR_PREL_LO21 => split(distance)?,
        elf::R_AARCH64_ADR_PREL_PG_HI21 => split((target >> 12) - (place >> 12))?,
        elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => in_page(0),
        elf::R_AARCH64_LDST16_ABS_LO12_NC => in_page(1),
        elf::R_AARCH64_LDST32_ABS_LO12_NC => in_page(2),
        elf::R_AARCH64_LDST64_ABS_LO12_NC => in_page(3),
        elf::R_AARCH64_LDST128_ABS_LO12_NC => in_page(4),
        _ => return None,
    };
    let instruction = u32::from_le_bytes(*field.first_chunk()?);
    put(field, (instruction | operand).to_le_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The encodings are those of the Arm Architecture Reference Manual.
    #[test]
    fn arm_instructions_get_their_operands() {
        let patched = |kind, instruction: u32, target| {
            let mut bytes = instruction.to_le_bytes();
            arm(kind, &mut bytes, 0x10_0ffc, target).map(|()| u32::from_le_bytes(bytes))
        };
        assert_eq!(patched(elf::R_AARCH64_CALL26, 0x9400_0000, 0x10_0ff8), Some(0x97ff_ffff));
        assert_eq!(patched(elf::R_AARCH64_CALL26, 0x9400_0000, 1 << 30), None);
        let page = patched(elf::R_AARCH64_ADR_PREL_PG_HI21, 0x9000_0008, 0x10_5000);
        assert_eq!(page, Some(0xb000_0028));
        let load = patched(elf::R_AARCH64_LDST128_ABS_LO12_NC, 0x3dc0_0100, 0x10_5020);
        assert_eq!(load, Some(0x3dc0_0900));
    }
}
