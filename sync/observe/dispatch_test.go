package observe

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/model"
)

func TestAuthorsOfAWrite(t *testing.T) {
	type writers = []model.Writer
	system, stranger := model.Writer{Manager: "system", Time: 100, Fields: 1}, model.Writer{Manager: "stranger", Time: 100, Fields: 2}
	for name, tc := range map[string]struct {
		before, after writers
		want          []string
	}{
		"an entry's time moves":               {writers{system}, writers{{Manager: "system", Time: 105, Fields: 1}}, []string{"system"}},
		"again within the second":             {writers{system}, writers{system}, []string{"system"}},
		"a stranger within the second":        {writers{system}, writers{system, stranger}, []string{"stranger"}},
		"another manager takes a field":       {writers{system}, writers{{Manager: "system", Time: 100, Fields: 3}, stranger}, []string{"stranger"}},
		"a stranger's last field was removed": {writers{system, stranger}, writers{system}, nil},
		"status is no write":                  {writers{system}, writers{system, {Manager: "system", Time: 105, Status: true}}, nil},
	} {
		version := func(w writers) *model.Meta { return &model.Meta{Sight: model.Sight{Writers: w}} }
		assert.Equal(t, tc.want, authorsOf(version(tc.before), version(tc.after)), name)
	}
}
