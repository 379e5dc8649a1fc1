package active

// warnOfOutdatedRelease says what an active release that was pushed lacks. It governs as it was
// reviewed, so a pack's fixes reach it only when it is pushed again.
func (d *Releases) warnOfOutdatedRelease() {
	active := d.Active()
	if ids := active.OutdatedPacks(); len(ids) > 0 {
		d.Log.Warn("the active release lacks safety fixes to its packs; to get them, push its files again, unchanged, with doorsill release push, and activate that", "packs", ids)
		return
	}
	for _, warning := range active.Warnings {
		d.Log.Warn(warning.String())
	}
}
