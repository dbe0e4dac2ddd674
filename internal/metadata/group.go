package metadata

import (
	"encoding/base64"
	"encoding/json"
	"slices"
)

type groupDocument struct {
	Configs map[string]string `json:"configs"`
}

// GroupConfigs returns a group's own settings, or nil if it has none. They outlive the group.
func (im *Image) GroupConfigs(id string) map[string]string {
	configs, _ := im.groupConfigs.Get(id)
	return configs
}

// ConfiguredGroupCount returns how many groups have settings.
func (im *Image) ConfiguredGroupCount() int { return im.groupConfigs.Len() }

// ConfiguredGroups returns their ids, sorted.
func (im *Image) ConfiguredGroups() []string {
	var ids []string
	for it := im.groupConfigs.Iterator(); !it.Done(); {
		id, _, _ := it.Next()
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return ids
}

// PutGroupConfigs replaces a group's settings.
func (d *Draft) PutGroupConfigs(id string, configs map[string]string) {
	d.setGroupConfigs(id, configs)
	path := groupsPath + base64.RawURLEncoding.EncodeToString([]byte(id)) // an id may hold any character
	if len(configs) == 0 {
		d.write(path, nil, 0)
	} else {
		d.write(path, groupDocument{configs}, encodedSize(configs))
	}
}

func (im *Image) setGroupConfigs(id string, configs map[string]string) {
	if len(configs) == 0 {
		im.groupConfigs = im.groupConfigs.Delete(id)
	} else {
		im.groupConfigs = im.groupConfigs.Set(id, configs)
	}
}

func (im *Image) readGroupConfigs(encodedID string, value []byte) error {
	var document groupDocument
	id, err := base64.RawURLEncoding.DecodeString(encodedID)
	if err == nil && value != nil {
		err = json.Unmarshal(value, &document)
	}
	im.setGroupConfigs(string(id), document.Configs)
	return err
}
