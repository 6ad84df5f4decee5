-- Keys use the "C" collation: it is the fastest, and orders pages alike on every server.

CREATE TABLE hubs (
  name text COLLATE "C" PRIMARY KEY,
  identity text NOT NULL,
  writer text NOT NULL,
  batch integer NOT NULL,
  written_at timestamptz(3) NOT NULL,
  observed_at timestamptz(3),
  known_from timestamptz(3),
  pruned_to timestamptz(3),
  mode text NOT NULL DEFAULT 'manage',
  notice text
);

CREATE TABLE modules (
  hub text COLLATE "C",
  name text COLLATE "C",
  detail jsonb NOT NULL,
  loader jsonb,
  digest text NOT NULL,
  PRIMARY KEY (hub, name)
);

CREATE TABLE clusters (
  hub text COLLATE "C",
  name text COLLATE "C",
  targets integer GENERATED ALWAYS AS ((tally -> 'targets')::integer) STORED,
  state text COLLATE "C" NOT NULL,
  detail json NOT NULL,
  tally jsonb NOT NULL,
  digest text NOT NULL,
  PRIMARY KEY (hub, name)
);
CREATE INDEX ON clusters (hub, state, name);

CREATE TABLE departed (
  hub text COLLATE "C",
  name text COLLATE "C",
  tally jsonb NOT NULL,
  digest text NOT NULL,
  PRIMARY KEY (hub, name)
);

CREATE TABLE traits (
  hub text COLLATE "C",
  key text COLLATE "C",
  value text COLLATE "C",
  cluster text COLLATE "C",
  PRIMARY KEY (hub, key, value, cluster)
);

CREATE FUNCTION traits_of(detail json) RETURNS TABLE (key text, value text) LANGUAGE sql IMMUTABLE AS $$
  SELECT * FROM json_each_text(detail -> 'labels') UNION ALL SELECT '', json_array_elements_text(detail -> 'kernels')
$$;

-- A session keeps these plans, so one that was made while the table was small must not scan it.
CREATE FUNCTION keep_traits() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  lost record;
BEGIN
  IF TG_OP <> 'INSERT' THEN
    FOR lost IN SELECT * FROM traits_of(OLD.detail) EXCEPT SELECT * FROM traits_of(NEW.detail) LOOP
      DELETE FROM traits WHERE (hub, key, value, cluster) = (OLD.hub, lost.key, lost.value, OLD.name);
    END LOOP;
  END IF;
  INSERT INTO traits SELECT NEW.hub, key, value, NEW.name FROM traits_of(NEW.detail) ON CONFLICT DO NOTHING;
  RETURN NULL;
END $$;

CREATE TRIGGER came_or_went AFTER INSERT OR DELETE ON clusters FOR EACH ROW EXECUTE FUNCTION keep_traits();
-- The first comparison spares a change of status the parsing.
CREATE TRIGGER changed AFTER UPDATE ON clusters FOR EACH ROW WHEN (
  OLD.detail::text <> NEW.detail::text
  AND (OLD.detail ->> 'labels', OLD.detail ->> 'kernels') <> (NEW.detail ->> 'labels', NEW.detail ->> 'kernels')
) EXECUTE FUNCTION keep_traits();

CREATE TABLE targets (
  hub text COLLATE "C",
  module text COLLATE "C",
  cluster text COLLATE "C",
  state text COLLATE "C" NOT NULL,
  reason text COLLATE "C" NOT NULL,
  since timestamptz(3) NOT NULL,
  moved_at timestamptz(3) NOT NULL,
  marks integer NOT NULL,
  detail jsonb NOT NULL,
  PRIMARY KEY (hub, module, cluster)
);
CREATE INDEX ON targets (hub, cluster);
CREATE INDEX targets_standing ON targets (hub, state, reason, module, cluster, moved_at, marks);

CREATE TABLE totals (
  hub text COLLATE "C",
  module text COLLATE "C",
  state text COLLATE "C" NOT NULL,
  tally jsonb NOT NULL,
  digest text NOT NULL,
  PRIMARY KEY (hub, module)
);

CREATE TABLE problems (
  hub text COLLATE "C",
  id text COLLATE "C",
  module text COLLATE "C" NOT NULL,
  state text COLLATE "C" NOT NULL,
  rank integer NOT NULL,
  detail jsonb NOT NULL,
  digest text NOT NULL,
  PRIMARY KEY (hub, id)
);

CREATE TABLE kernels (
  hub text COLLATE "C",
  kernel text COLLATE "C",
  detail jsonb NOT NULL,
  digest text NOT NULL,
  PRIMARY KEY (hub, kernel)
);

CREATE TABLE transitions (
  id bigserial,
  hub text COLLATE "C",
  module text COLLATE "C",
  cluster text COLLATE "C",
  at timestamptz(3),
  from_at timestamptz(3),
  span smallint GENERATED ALWAYS AS (ceil(log(greatest(date_part('epoch', at - from_at), 100)))) STORED,
  from_state text COLLATE "C",
  from_reason text COLLATE "C",
  from_marks integer,
  state text COLLATE "C" NOT NULL,
  reason text COLLATE "C",
  since timestamptz(3),
  detail jsonb,
  after_gap boolean NOT NULL,
  PRIMARY KEY (hub, module, cluster, at)
);
CREATE INDEX ON transitions (hub, at, id);
CREATE INDEX ON transitions (hub, cluster, at, id);
CREATE INDEX ON transitions (hub, module, state, at, id);
CREATE INDEX ON transitions (hub, at) WHERE from_state IS NULL OR state = 'Gone';
CREATE INDEX transitions_spells ON transitions (hub, module, from_state, from_reason, span, at, from_marks, from_at, cluster)
  WHERE from_at IS NOT NULL;

CREATE TABLE past_totals (
  hub text COLLATE "C",
  module text COLLATE "C",
  at timestamptz(3),
  tally jsonb NOT NULL,
  PRIMARY KEY (hub, module, at)
);

CREATE TABLE gaps (
  hub text COLLATE "C",
  began timestamptz(3) NOT NULL,
  ended timestamptz(3),
  PRIMARY KEY (hub, ended)
);
