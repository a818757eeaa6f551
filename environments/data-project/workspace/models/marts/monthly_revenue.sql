select month, plan, round(sum(charge_eur), 2) as revenue_eur, count(distinct rider_id) as active_riders
from {{ ref('int_ride_charges') }}
group by month, plan
