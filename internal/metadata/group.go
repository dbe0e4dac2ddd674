package metadata

type groupDocument struct {
	Configs map[string]string `json:"configs"`
}

// GroupConfigs returns a group's own settings, or nil if it has none. They outlive the group.
func (im *Image) GroupConfigs(id string) map[string]string {
	if document := im.groupConfigs.Get(id); document != nil {
		return document.Configs
	}
	return nil
}

// ConfiguredGroupCount returns how many groups have settings.
func (im *Image) ConfiguredGroupCount() int { return im.groupConfigs.Len() }

// ConfiguredGroups returns their ids, sorted.
func (im *Image) ConfiguredGroups() []string { return im.groupConfigs.Names() }

// PutGroupConfigs replaces a group's settings.
func (d *Draft) PutGroupConfigs(id string, configs map[string]string) {
	var document *groupDocument
	if len(configs) > 0 {
		document = &groupDocument{configs}
	}
	d.groupConfigs.Put(d, id, document)
}
