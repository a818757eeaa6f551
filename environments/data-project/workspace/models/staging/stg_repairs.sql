-- A cancelled repair costs nothing.
select id as repair_id, bike as bike_id, cents / 100.0 as cost_eur
from {{ source('app', 'repairs') }}
where state = 'done'
