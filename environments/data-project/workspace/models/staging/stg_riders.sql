-- Staff ride for free and stay out of the figures.
select id as rider_id, lower(plan) as plan
from {{ source('app', 'riders') }}
where is_staff = 0
