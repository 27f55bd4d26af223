/** Each event goes to exactly those who were listening when it was emitted. */
exports.Emitter = class {
  listeners = [];

  /** Returns a function that removes the listener. */
  on(listener) {
    this.listeners.push(listener);
    return () => {
      const place = this.listeners.indexOf(listener);
      if (place >= 0) this.listeners.splice(place, 1);
    };
  }

  emit(event) {
    for (const listener of this.listeners) listener(event);
  }
};
