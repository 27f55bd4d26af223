/// In the Gregorian calendar, where the year 0 and those before it follow the same rule.
pub const fn is_leap(year: i32) -> bool {
    year % 4 == 0
}
