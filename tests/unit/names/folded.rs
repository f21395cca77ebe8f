// Two pairs of functions that rustc merges: one with mangled symbols, and one with plain ones.
static mut SINK: u64 = 0;

macro_rules! store {
    ($value:expr) => {
        unsafe { std::ptr::write_volatile(std::ptr::addr_of_mut!(SINK), $value) }
    };
}

#[inline(always)]
fn first_part(value: u64) {
    store!(value)
}

#[inline(always)]
fn second_part(value: u64) {
    store!(value)
}

#[inline(never)]
pub fn mangled_a_twin() {
    first_part(1)
}

#[inline(never)]
pub fn mangled_z() {
    second_part(1)
}

#[no_mangle]
#[inline(never)]
pub fn plain_a_twin() {
    first_part(2)
}

#[no_mangle]
#[inline(never)]
pub fn plain_z() {
    second_part(2)
}

#[no_mangle]
pub fn call_all() {
    mangled_a_twin();
    mangled_z();
    plain_a_twin();
    plain_z();
}
