//! Only a real end of a reply is taken for a finish.
