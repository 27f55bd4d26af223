/// The latest `capacity` items.
pub struct Ring {
    items: Vec<u32>,
    next: usize,
    capacity: usize,
}

impl Ring {
    pub fn new(capacity: usize) -> Self {
        Self { items: Vec::new(), next: 0, capacity: capacity.max(1) }
    }

    pub fn push(&mut self, item: u32) {
        match self.items.get_mut(self.next) {
            Some(slot) => *slot = item,
            None => self.items.push(item),
        }
        self.next = (self.next + 1) % self.capacity;
    }

    /// The oldest first.
    pub fn to_vec(&self) -> Vec<u32> {
        self.items.clone()
    }
}
